"""The arguments with which a checkpoint may call what `weights_only` allows.

They are the ones that saving writes. Others could be a count of bytes to allocate, an expanded
tensor to iterate over, or a list of shared lists to print in an error.
"""

from __future__ import annotations

import codecs
import inspect
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any

from .. import _tensor, _utils
from .._C import Size, Tensor
from .._compat.tensor_types import tensortype
from .._core import constants
from ..storage import TypedStorage, UntypedStorage
from ._allowed import refusal
from ._budget import Budget

Test = Callable[[Any], bool]


def _a(*kinds: type) -> Test:
    return lambda value: isinstance(value, kinds)


def _row_of(test: Test) -> Test:
    return lambda value: type(value) in (tuple, list) and all(map(test, value))


def _integer(value: object) -> bool:
    return isinstance(value, int) and value.bit_length() <= 64


def _number(value: object) -> bool:
    return isinstance(value, (float, complex)) or _integer(value)


def _sizes(value: Any) -> bool:
    return isinstance(value, (tuple, list)) and all(map(_integer, value))


def _pair(value: Any) -> bool:
    return type(value) in (tuple, list) and len(value) == 2


def _latin1(value: object) -> bool:
    return isinstance(value, str) and value in ("latin1", "latin-1")


def _no_hooks(value: object) -> bool:
    return value is None or (isinstance(value, dict) and not value)


def _bits(value: Any) -> bool:
    return value is None or (type(value) is dict and all(map(_FLAG, value.values())))


def _sparse_parts(value: Any) -> bool:
    """Indices and values, then the size, and for COO perhaps whether it is coalesced."""
    if type(value) is not tuple or len(value) not in (3, 4):
        return False
    *parts, size = value[:-1] if value[-1] is None or _FLAG(value[-1]) else value
    return all(map(_a(Tensor), parts)) and _sizes(size) and len(size) <= 64


_ANY, _FLAG, _TEXT, _DTYPE = _a(object), _a(bool), _a(str), _a(constants.dtype)
_WINDOW = _a(TypedStorage, UntypedStorage), _integer, _sizes, _sizes
_PARAMETER = _a(Tensor), _FLAG, _no_hooks
# For each function, the tests of its arguments in order. The last ones may be left out.
_ARGUMENTS: dict[object, tuple[Test, ...]] = {
    bytes: (_a(bytes, str), _latin1),
    bytearray: (_a(bytes, str), _latin1),
    codecs.encode: (_TEXT, _latin1),
    complex: (_number, _number),
    set: (_row_of(_ANY),),
    frozenset: (_row_of(_ANY),),
    Counter: (lambda counts: type(counts) is dict,),
    # As Python 2 wrote it.
    OrderedDict: (_row_of(_pair),),
    Size: (_sizes,),
    Tensor: (_row_of(_number),),
    constants.device: (lambda name: _TEXT(name) and len(name) <= 32, _integer),
    _utils._rebuild_tensor: _WINDOW,
    _utils._rebuild_tensor_v2: (*_WINDOW, _FLAG, _no_hooks, _bits),
    _utils._rebuild_tensor_v3: (*_WINDOW, _FLAG, _no_hooks, _DTYPE, _bits),
    _utils._rebuild_meta_tensor_no_storage: (_DTYPE, _sizes, _sizes, _FLAG),
    _utils._rebuild_sparse_tensor: (_a(constants.layout), _sparse_parts),
    _utils._rebuild_wrapper_subclass: (
        _a(type),
        _DTYPE,
        _sizes,
        _sizes,
        _integer,
        _a(constants.layout),
        _a(constants.device),
        _FLAG,
    ),
    _utils._rebuild_parameter: _PARAMETER,
    _utils._rebuild_parameter_with_state: (*_PARAMETER, _ANY),
    _tensor._rebuild_from_type_v2: (callable, _a(type), _a(tuple), _ANY),
}
_ARGUMENTS_BY_ID = {id(function): tests for function, tests in _ARGUMENTS.items()}


def _tests_for(function: Any) -> tuple[Test, ...] | None:
    """None for what checks its own arguments, or what the user has vouched for."""
    if isinstance(function, type):
        if issubclass(function, (TypedStorage, UntypedStorage)):
            raise refusal(f"{function.__name__} may be named but not called")
        if isinstance(function, tensortype) or function.__new__ is Tensor.__new__:
            function = Tensor
    return _ARGUMENTS_BY_ID.get(id(function))


def check_call(budget: Budget, function: Any, arguments: object, keywords: object = None) -> None:
    """Refuse the call, or pay for it."""
    if not isinstance(arguments, tuple) or not (keywords is None or type(keywords) is dict):
        raise refusal("the arguments of a call must be a tuple, and its keywords a dict")
    budget.pay_to_copy((arguments, keywords))
    tests = _tests_for(function)
    if tests is None:
        return
    budget.pay_to_copy(arguments)
    if keywords or len(arguments) > len(tests):
        raise refusal(f"{function.__name__} is given too many arguments")
    for test, argument in zip(tests, arguments, strict=False):
        if not test(argument):
            raise refusal(
                f"{function.__name__} must come from its contents, not {type(argument).__name__}: "
                "saving never writes this argument"
            )
    if not arguments:
        return
    if function is set or function is frozenset or function is Counter:
        budget.pay_to_insert(arguments[0])
    elif function is OrderedDict:
        budget.pay_to_insert(key for key, _ in arguments[0])
    elif function is _utils._rebuild_parameter_with_state:
        check_state(budget, Tensor, arguments[-1])
    elif function is _tensor._rebuild_from_type_v2:
        rebuild, kind, inner_arguments, state = arguments
        check_call(budget, rebuild, inner_arguments)
        check_state(budget, kind, state)


def check_method(owner: object, name: str) -> None:
    """Unpickling calls this method, which the file may have replaced by setting an attribute."""
    if _tests_for(getattr(owner, name, None)) is not None:
        raise refusal(f"the method {name} of a {type(owner).__name__} has been replaced")


def check_state(budget: Budget, kind: type, state: object) -> None:
    """Refuse to give an instance of `kind` this state, or pay for it."""
    if hasattr(kind, "__setstate__"):
        return
    parts = state if isinstance(state, tuple) else (state,)
    budget.pay_to_copy((parts, *parts))
    base = Tensor if issubclass(kind, Tensor) else object
    for attributes in parts:
        if attributes is None:
            continue
        if not isinstance(attributes, dict):
            raise refusal(f"the state of a {kind.__name__} cannot be a {type(attributes).__name__}")
        budget.pay_to_insert(attributes)
        # Such as `__class__`, `grad` and the hooks, which saving leaves out.
        for name in filter(_TEXT, attributes):
            if name == "__class__" or inspect.isdatadescriptor(vars(base).get(name)):
                raise refusal(f"the state of a {kind.__name__} cannot set {name}")

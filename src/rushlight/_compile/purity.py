"""Which of the functions and types that are written in C depend only on their arguments."""

from __future__ import annotations

import _abc
import _operator
import _thread
import builtins
import cmath
import collections
import functools
import itertools
import math
import re
import sys
import types
from typing import Any

from .. import _C
from .._C import Tensor

# Objects that are guarded by identity. Python's functions and classes are followed as they run.
STATELESS_TYPES = (
    type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.CodeType,
    types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType,
    types.MemberDescriptorType, types.GetSetDescriptorType, types.UnionType, types.GenericAlias,
    property, re.Pattern, _operator.attrgetter, _operator.itemgetter, functools._lru_cache_wrapper,
    type(collections.namedtuple("Pair", "first").first), type(_C._module_call_method),  # type: ignore[attr-defined]
    types.MethodWrapperType, _C._Composite, _C._Primitive, _C._Compiled, _C.Generator,
)  # fmt: skip

# All of their state is in their items, their attributes and their slots.
_TRANSPARENT = frozenset([
    object, tuple, list, dict, set, frozenset, slice, int, float, str, collections.OrderedDict,
    collections.defaultdict, types.SimpleNamespace, types.CellType, types.MethodType,
    functools.partial, staticmethod, classmethod, _C.Size, _C.no_grad, _C.enable_grad,
    _thread._local,
])  # fmt: skip

_DICTS: tuple[dict[Any, Any], ...] = ({}, collections.OrderedDict())
_ITERABLES: tuple[Any, ...] = ([], (), "", range(0), set(), {}, {}.values(), {}.items())
_ITERATORS = [
    *(type(iter(each)) for each in _ITERABLES),
    *(type(view) for each in _DICTS for view in (each.keys(), each.values(), each.items())),
    zip, enumerate, reversed, map, filter, types.GeneratorType,
    *(each for each in vars(itertools).values() if isinstance(each, type)),
]  # fmt: skip
# The function may make these, and call their methods.
_PURE_TYPES = _TRANSPARENT | {
    *_ITERATORS, bool, complex, bytes, range, type(None), type(...), super, collections.deque,
    types.MappingProxyType, re.Pattern, re.Match, _operator.itemgetter, _C._Constant,
    _C.set_grad_enabled, _C.inference_mode, _C._Handler, _C._Tape, _C._BatchLevel, _C._DualLevel,
}  # fmt: skip
_IMPURE_METHODS = frozenset([
    "storage_offset", "__sizeof__", "__reduce__", "__reduce_ex__", "__getstate__", "__dir__",
    "__subclasses__", "format_map",
])  # fmt: skip


def _named(module: Any, names: str) -> list[Any]:
    return [getattr(module, name) for name in names.split()]


def _builtins_of(module: Any) -> set[Any]:
    return {each for each in vars(module).values() if isinstance(each, types.BuiltinFunctionType)}


_PURE_FUNCTIONS = frozenset([
    *_named(builtins, "abs all any ascii bin callable chr divmod format hex isinstance issubclass "
            "iter len max min next oct ord pow repr round sorted sum"),
    *_builtins_of(math), *_builtins_of(cmath), *_builtins_of(_operator) - {_operator.call},
    functools.reduce, sys.exc_info, _abc._abc_instancecheck, _abc._abc_subclasscheck,
    # These pass the gate, or read what a replay checks.
    *_named(_C, "get_default_dtype is_grad_enabled is_inference_mode_enabled _set_grad_enabled "
            "_next_node_number _has_torch_function _has_torch_function_variadic _handlers "
            "_function_modes _root_of_view _shares_storage _broadcast_parameters _clear_gradients "
            "_gradients _call_module _call_in_turn _apply_function _tune_module_class "
            "_broadcast_sizes"),
])  # fmt: skip
_OF_NUMPY = frozenset(["prod", "sum", "mean", "clip", "round", "isscalar"])
# A tensor's form does not settle these.
UNGUARDED_TENSOR_ATTRIBUTES = frozenset(["_version", "_base", "_hooks", "output_nr", "__dict__"])


@functools.lru_cache(maxsize=1024)
def native_base(kind: type) -> type:
    """The first of a class's bases that is written in C."""
    for base in kind.__mro__:
        # Py_TPFLAGS_HEAPTYPE, and Py_TPFLAGS_IMMUTABLETYPE.
        if not base.__flags__ & 1 << 9 or base.__flags__ & 1 << 8 or _has_native_methods(base):
            return base
    return object


def _has_native_methods(kind: type) -> bool:
    native = types.MethodDescriptorType | types.WrapperDescriptorType
    return any(
        (isinstance(each, native) and each.__objclass__ is kind)
        or (isinstance(each, types.BuiltinFunctionType) and each.__self__ is kind)
        for each in vars(kind).values()
    )


def has_readable_state(kind: type) -> bool:
    """Whether guards can follow all that an instance holds."""
    return native_base(kind) in _TRANSPARENT or (
        issubclass(kind, tuple) and hasattr(kind, "n_fields")
    )


def is_pure_type(kind: type) -> bool:
    """Whether making an instance, and reading one, depends only on what it is given."""
    base = native_base(kind)
    if base in _PURE_TYPES or issubclass(base, BaseException | tuple) or base is Tensor:
        return True
    numpy = sys.modules.get("numpy")
    return numpy is not None and issubclass(base, numpy.number | numpy.bool_ | numpy.dtype)


def is_numpy_arithmetic(function: Any) -> bool:
    numpy = sys.modules.get("numpy")
    name = getattr(function, "__name__", "")
    return numpy is not None and (
        isinstance(function, numpy.ufunc)
        or (name in _OF_NUMPY and getattr(numpy, name) is function)
    )


def is_pure_builtin(function: Any) -> bool:
    """For a builtin function, or a method that is written in C, bound or not."""
    name, owner = function.__name__, getattr(function, "__objclass__", None)
    if name in _IMPURE_METHODS:
        return False
    if owner is None:
        bound = function.__self__
        if bound is None or isinstance(bound, types.ModuleType):
            return function in _PURE_FUNCTIONS or _C._passes_gate(function)
        owner = bound if isinstance(bound, type) else type(bound)
    if issubclass(owner, Tensor):
        return (name.startswith("__") and name != "__new__") or _C._passes_gate(function)
    return is_pure_type(owner) or (
        owner is type and name in ("__instancecheck__", "__subclasscheck__")
    )

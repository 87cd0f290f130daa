"""The `__torch_function__` protocol: subclasses, look-alikes and modes take over operations."""

from __future__ import annotations

from .. import _C
from .._C import Tensor, _disabled_torch_function_impl
from .._core.define import attach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Function = Callable[..., Any]
    Args = tuple[Any, ...]
    Kwargs = dict[str, Any]

NOTHING, MODES_ONLY, EVERYTHING = range(3)
# As the core defined them, before anything was patched.
DECLARED_METHODS = dict(vars(Tensor))
_UNCONVERTED = (DECLARED_METHODS["grad"].__get__,)


class DisableTorchFunctionSubclass:
    """A context in which this thread ignores the `__torch_function__` of arguments."""

    _ceiling = MODES_ONLY

    def __enter__(self) -> None:
        self._previous = _C._exchange_honours(None)
        _C._exchange_honours(min(self._previous, self._ceiling))

    def __exit__(self, *exception: object) -> None:
        _C._exchange_honours(self._previous)


class DisableTorchFunction(DisableTorchFunctionSubclass):
    """A context in which this thread ignores modes too."""

    _ceiling = NOTHING


def _subclasses_are_honoured() -> bool:
    return _C._exchange_honours(None) == EVERYTHING


def _mode_is_active() -> bool:
    """Whether this thread's calls go to a mode first."""
    return _C._has_torch_function(())


def handle_torch_function(
    public_api: Function, relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """Hand `public_api(*args, **kwargs)` to the mode, or to those of `relevant_args` that ask."""
    return _C._offer_call(public_api, relevant_args, args, kwargs)


def is_tensor_like(inp: object) -> bool:
    """Whether `inp` is a tensor or has a `__torch_function__`."""
    return hasattr(type(inp), "__torch_function__")


# `autograd` and `nn.functional` export them too, and are beneath their home.
handle_torch_function.__module__ = is_tensor_like.__module__ = "rushlight.overrides"


def published_form(function: Function) -> Function:
    """What `__torch_function__` is shown: for a slot or a property, the type's attribute."""
    name = function.__name__
    if name.startswith("__"):
        return DECLARED_METHODS[name]
    if name[:5] in ("_get_", "_set_") and name[5:] in DECLARED_METHODS:
        return getattr(DECLARED_METHODS[name[5:]], f"__{name[1:4]}__")
    declared: Any = DECLARED_METHODS.get(name)
    is_property = type(declared) is type(Tensor.shape) and hasattr(function, "__objclass__")
    return declared.__get__ if is_property else function


def offer_index(tensor: Tensor, key: Any, look_alike: Any) -> Any:
    """`tensor[key]`, where a part of the key only stands for a tensor or a number."""
    return _C._offer_call(DECLARED_METHODS["__getitem__"], (look_alike,), (tensor, key), {})


def refuse_declined_call(function: Function, types: Args) -> None:
    name = getattr(function, "__name__", function)
    raise TypeError(f"no implementation found for '{name}': each of {list(types)} declined it")


def as_subclass(self: Tensor, cls: type) -> Tensor:
    """The same memory and history, as an instance of `cls`."""
    return _C._as_subclass(cls, self)


def convert(result: Any, cls: type) -> Any:
    """`result`, with the tensors in it as instances of `cls`."""
    if isinstance(result, Tensor):
        return result if isinstance(result, cls) else _C._as_subclass(cls, result)
    if isinstance(result, tuple | list) and type(result) is not _C.Size:
        items = [convert(item, cls) for item in result]
        return getattr(type(result), "_make", type(result))(items)
    return result


def _keep_subclass(
    cls: type, func: Function, types: Args, args: Args = (), kwargs: Kwargs | None = None
) -> Any:
    """Run `func` as for plain tensors, and give its results this class."""
    if not all(issubclass(cls, other) for other in types):
        return NotImplemented
    result = _disabled_torch_function_impl(func, types, args, kwargs)
    return result if func in _UNCONVERTED else convert(result, cls)


attach(Tensor, __torch_function__=classmethod(_keep_subclass), as_subclass=as_subclass)
attach(
    _C,
    DisableTorchFunction=DisableTorchFunction,
    DisableTorchFunctionSubclass=DisableTorchFunctionSubclass,
    _is_torch_function_enabled=_subclasses_are_honoured,
    _is_torch_function_mode_enabled=_mode_is_active,
)

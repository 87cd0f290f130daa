"""The `__torch_function__` protocol: subclasses, look-alikes and modes take over operations."""

from __future__ import annotations

from _thread import _local

from . import _C
from ._C import Tensor
from ._composite._define import attach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Function = Callable[..., Any]
    Args = tuple[Any, ...]
    Kwargs = dict[str, Any]

NOTHING, MODES_ONLY, EVERYTHING = range(3)
_NEVER_OVERRIDE = frozenset({Tensor, int, float, bool, str, slice, type(None)})


class _ThreadState(_local):
    honours = EVERYTHING
    modes: tuple[Any, ...] = ()


state = _ThreadState()


class DisableTorchFunctionSubclass:
    """A context in which this thread ignores the `__torch_function__` of arguments."""

    _ceiling = MODES_ONLY

    def __enter__(self) -> None:
        self._previous = state.honours
        state.honours = min(state.honours, self._ceiling)

    def __exit__(self, *exception: object) -> None:
        state.honours = self._previous


class DisableTorchFunction(DisableTorchFunctionSubclass):
    """A context in which this thread ignores modes too."""

    _ceiling = NOTHING


def disabled_torch_function(
    func: Function, types: Args, args: Args = (), kwargs: Kwargs | None = None
) -> Any:
    """As a class's `__torch_function__`, says that its instances behave as plain tensors."""
    previous = state.honours
    state.honours = min(previous, MODES_ONLY)
    try:
        return func(*args, **(kwargs or {}))
    finally:
        state.honours = previous


def overriding(values: Iterable[Any], found: list[Any], looks_inside: bool = True) -> list[Any]:
    """Add to `found` one value of each overriding type, with subclasses before their bases."""
    if state.honours != EVERYTHING:
        return found
    for value in values:
        kind = type(value)
        if kind in _NEVER_OVERRIDE:
            continue
        if getattr(kind, "__torch_function__", disabled_torch_function) is disabled_torch_function:
            if looks_inside and isinstance(value, list | tuple):
                overriding(value, found, False)
        elif not found:
            found.append(value)
        elif kind not in map(type, found):
            bases = (i for i, other in enumerate(found) if issubclass(kind, type(other)))
            found.insert(next(bases, len(found)), value)
    return found


def _subclasses_are_honoured() -> bool:
    return state.honours == EVERYTHING


def mode_is_active() -> bool:
    """Whether this thread's calls go to a mode first."""
    return bool(state.modes) and state.honours != NOTHING


def hand_over(function: Function, found: list[Any], args: Args, kwargs: Kwargs) -> Any:
    """Offer a call to the innermost mode, and then to each of the `overriding` arguments."""
    types = tuple(map(type, found))
    if mode_is_active():
        modes = state.modes
        state.modes = modes[:-1]
        try:
            result = modes[-1].__torch_function__(function, types, args, kwargs)
        finally:
            state.modes = modes
        if result is not NotImplemented:
            return result
    for value in found:
        if (
            result := value.__torch_function__(function, types, args, kwargs)
        ) is not NotImplemented:
            return result
    name = getattr(function, "__name__", function)
    raise TypeError(
        f"no implementation found for '{name}' on types that implement __torch_function__: "
        f"{list(types)}"
    )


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
    return convert(disabled_torch_function(func, types, args, kwargs), cls)


attach(Tensor, __torch_function__=classmethod(_keep_subclass), as_subclass=as_subclass)
attach(
    _C,
    DisableTorchFunction=DisableTorchFunction,
    DisableTorchFunctionSubclass=DisableTorchFunctionSubclass,
    _disabled_torch_function_impl=disabled_torch_function,
    _is_torch_function_enabled=_subclasses_are_honoured,
    _is_torch_function_mode_enabled=mode_is_active,
)

"""What is needed at once of `__torch_dispatch__` and operators. The rest is in `_operators`."""

from __future__ import annotations

from _thread import _local

from .. import _C
from .._C import Tensor
from .._core import constants
from .._core.define import attach
from .torch_function import _keep_subclass

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


class Tag:
    """A property of an operator, such as `Tag.pointwise`."""

    __module__ = "rushlight"

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"Tag.{self.name}"

    def __reduce__(self) -> str:
        return repr(self)


_TAGS = """core cudagraph_unsafe data_dependent_output dynamic_output_shape flexible_layout
    generated inplace inplace_view maybe_aliasing_or_mutating needs_contiguous_strides
    needs_exact_strides needs_fixed_stride_order nondeterministic_bitwise nondeterministic_seeded
    out out_variant pointwise pt2_compliant_tag reduction view_copy"""
TAGS = {name: Tag(name) for name in _TAGS.split()}
attach(Tag, **TAGS)


class _Guards(_local):
    without_dispatch = 0
    below_autograd = 0


guards = _Guards()


class _DisableTorchDispatch:
    """Dispatch modes and subclasses are passed by, until its block ends or it is deleted."""

    _counter, _is_held = "without_dispatch", False

    def __init__(self) -> None:
        self._count(1)

    def _count(self, change: int) -> None:
        if self._is_held != (change > 0):
            self._is_held = change > 0
            setattr(guards, self._counter, getattr(guards, self._counter) + change)

    def __enter__(self) -> None:
        self._count(1)

    def __exit__(self, *exception: object) -> None:
        self._count(-1)

    def __del__(self) -> None:
        self._count(-1)


class _AutoDispatchBelowAutograd(_DisableTorchDispatch):
    """An operator's own autograd kernel is passed by, so that it can call the one beneath."""

    _counter = "below_autograd"


def _disabled_torch_dispatch_impl(func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    """Run an operator as if its arguments were plain tensors."""
    with _DisableTorchDispatch():
        return func(*args, **(kwargs or {}))


def dispatches(tensor: Tensor) -> bool:
    """Whether its class has a `__torch_dispatch__` of its own."""
    return type(tensor).__torch_dispatch__ is not _disabled_torch_dispatch_impl


class Subclassed:
    """The payload of a wrapper subclass, which keeps its state in attributes instead."""


def _make_wrapper_subclass(
    cls: type,
    size: Sequence[int],
    strides: Sequence[int] | None = None,
    storage_offset: int | None = None,
    memory_format: constants.memory_format | None = None,
    dtype: constants.dtype | None = None,
    layout: constants.layout | None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Any:
    """An instance of `cls` with this geometry and no memory. It needs a `__torch_dispatch__`."""
    if getattr(cls, "__torch_dispatch__", None) in (None, _disabled_torch_dispatch_impl):
        raise TypeError(f"{cls.__name__} must define __torch_dispatch__")
    if layout not in (None, constants.NAMED["strided"]) or pin_memory:
        raise NotImplementedError(f"a wrapper cannot have layout={layout}, pin_memory={pin_memory}")
    with _C.DisableTorchFunction(), _DisableTorchDispatch():
        like = _C.empty(size, dtype=dtype, device="meta", memory_format=memory_format)
        is_meta = _C.empty(0, device=device).is_meta
        geometry = like.shape, like.stride() if strides is None else strides, storage_offset or 0
        wrapper = _C._make_wrapper(cls, *geometry, like.dtype, Subclassed, is_meta)
        return wrapper.requires_grad_() if requires_grad else wrapper


def _init_subclass(cls: type[Tensor], **options: Any) -> None:
    super(Tensor, cls).__init_subclass__(**options)
    # The default `__torch_function__` would give every result this class, and none its state.
    is_default = getattr(cls.__torch_function__, "__func__", None) is _keep_subclass
    if is_default and cls.__torch_dispatch__ is not _disabled_torch_dispatch_impl:
        attach(cls, __torch_function__=_C._disabled_torch_function_impl)


attach(
    Tensor,
    __torch_dispatch__=staticmethod(_disabled_torch_dispatch_impl),
    __init_subclass__=classmethod(_init_subclass),
    _make_wrapper_subclass=staticmethod(_make_wrapper_subclass),
)
attach(
    _C,
    _DisableTorchDispatch=_DisableTorchDispatch,
    _AutoDispatchBelowAutograd=_AutoDispatchBelowAutograd,
    _disabled_torch_dispatch_impl=_disabled_torch_dispatch_impl,
)

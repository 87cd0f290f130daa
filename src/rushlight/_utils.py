"""The functions that pickles and checkpoints name, under PyTorch's names and signatures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from . import _C
from ._C import Tensor
from ._core import constants
from ._loading import callbacks
from .storage import TypedStorage, UntypedStorage

Ints = Sequence[int]
Hooks = Mapping[int, Any] | None

# The sparse tensors of the checkpoint that is being loaded, whose memory may be filled in later.
_unchecked_sparse: ContextVar[list[Tensor] | None] = ContextVar("unchecked_sparse", default=None)


def _with_hooks(tensor: Tensor, hooks: Hooks) -> Tensor:
    for hook in (hooks or {}).values():
        tensor.register_hook(hook)
    return tensor


def _rebuild_tensor(storage: TypedStorage, storage_offset: int, size: Ints, stride: Ints) -> Tensor:
    return _rebuild_tensor_v2(storage, storage_offset, size, stride, False, None)


def _rebuild_tensor_v2(
    storage: TypedStorage,
    storage_offset: int,
    size: Ints,
    stride: Ints,
    requires_grad: bool,
    backward_hooks: Hooks,
    metadata: Mapping[str, bool] | None = None,
) -> Tensor:
    return _rebuild_tensor_v3(
        storage,
        storage_offset,
        size,
        stride,
        requires_grad,
        backward_hooks,
        storage.dtype,
        metadata,
    )


def _rebuild_tensor_v3(
    storage: TypedStorage | UntypedStorage,
    storage_offset: int,
    size: Ints,
    stride: Ints,
    requires_grad: bool,
    backward_hooks: Hooks,
    dtype: constants.dtype,
    metadata: Mapping[str, bool] | None = None,
) -> Tensor:
    tensor = _C._window_on_storage(storage.untyped()._bytes(), dtype, storage_offset, size, stride)
    if metadata and metadata.get("conj"):
        tensor = tensor.conj().detach()
    if metadata and metadata.get("neg"):
        tensor = _C._neg_view(tensor).detach()
    tensor.requires_grad = requires_grad
    return _with_hooks(tensor, backward_hooks)


def _rebuild_meta_tensor_no_storage(
    dtype: constants.dtype, size: Ints, stride: Ints, requires_grad: bool
) -> Tensor:
    return _C.empty_strided(size, stride, dtype=dtype, device="meta", requires_grad=requires_grad)


def _rebuild_sparse_tensor(layout: constants.layout, data: tuple[Any, ...]) -> Tensor:
    tensor = callbacks.rebuild_sparse(layout, data)
    if (unchecked := _unchecked_sparse.get()) is None:
        callbacks.check_sparse([tensor], is_trusted=True)
    else:
        unchecked.append(tensor)
    return tensor


def _rebuild_wrapper_subclass(
    cls: type,
    dtype: Any,
    size: Any,
    stride: Any,
    storage_offset: int,
    layout: Any,
    device: Any,
    requires_grad: bool,
) -> Tensor:
    options = {"dtype": dtype, "layout": layout, "device": device, "requires_grad": requires_grad}
    return Tensor._make_wrapper_subclass(cls, size, stride, storage_offset, **options)


def _rebuild_parameter(data: Tensor, requires_grad: bool, backward_hooks: Hooks) -> Tensor:
    return _with_hooks(callbacks.Parameter(data, requires_grad), backward_hooks)


def _rebuild_parameter_with_state(
    data: Tensor, requires_grad: bool, backward_hooks: Hooks, state: Any
) -> Tensor:
    return _set_obj_state(_rebuild_parameter(data, requires_grad, backward_hooks), state)


def _set_obj_state(obj: Any, state: Any) -> Any:
    """Apply what `object.__getstate__` gives: None, a dict, or a dict and the slots."""
    for attributes in state if isinstance(state, tuple) else [state]:
        for name, value in (attributes or {}).items():
            setattr(obj, name, value)
    return obj


def _element_size(dtype: constants.dtype) -> int:
    return dtype.itemsize


def _flatten_dense_tensors(tensors: Sequence[Tensor]) -> Tensor:
    return _C.cat([tensor.reshape(-1) for tensor in tensors])


def _unflatten_dense_tensors(flat: Tensor, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    parts = flat.split([tensor.numel() for tensor in tensors])
    return tuple(part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True))


def is_compiling() -> bool:
    """False: everything runs eagerly."""
    return False


def _get_device_index(device: Any, optional: bool = False, allow_cpu: bool = False) -> int:
    """The index of a device. The CPU's, where that is allowed, is -1."""
    if isinstance(device, int):
        return device
    if device is not None:
        device = constants.device(device)
        if device.type == "cpu" and not allow_cpu:
            raise ValueError(f"Expected a non cpu device, but got: {device}")
        if device.type == "cpu" or device.index is not None:
            return -1 if device.type == "cpu" else int(device.index)
    if not optional:
        raise ValueError(f"Expected a device with an index, or an integer, but got: {device}")
    return -1

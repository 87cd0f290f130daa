"""Tensors over memory that already exists: storages, buffers, files and DLPack."""

from __future__ import annotations

import sys

from .. import _C
from .._C import Tensor
from ..storage import TypedStorage, UntypedStorage
from . import constants
from .define import composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .constants import device as Device
    from .constants import dtype as DType

method = composite(function=False)
_DLPACK_CPU = (1, 0)
_DLPACK_VERSION = (1, 1)


@method
def untyped_storage(input: Tensor) -> UntypedStorage:
    """The bytes that this tensor and its views share."""
    if input._payload is not None:
        input.data_ptr()  # which is refused for a sample of `vmap`, and for a sparse tensor
    return UntypedStorage._of(input)


def _window(
    storage: UntypedStorage,
    dtype: DType,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int] | None,
) -> Tensor:
    """A tensor over `storage`, which grows to hold it."""
    shape = _C.empty(size, dtype=dtype, device="meta")
    if stride:
        shape = _C.empty_strided(size, stride, dtype=dtype, device="meta")
    needed = offset * dtype.itemsize + UntypedStorage._of(shape).nbytes()
    if offset >= 0 and shape.numel() > 0 and needed > storage.nbytes():
        storage.resize_(needed)
    return _C._window_on_storage(storage._bytes(), dtype, offset, size, shape.stride())


@method
def set_(
    input: Tensor,
    source: Tensor | UntypedStorage | TypedStorage | None = None,
    storage_offset: int = 0,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Show the memory of a tensor or a storage, in this geometry if given. With none, be empty."""
    if size is None and (storage_offset or stride is not None):
        raise TypeError("set_() takes a storage_offset or a stride only with a size")
    if source is None and size is None:
        source = input.new_empty(0)
    if not isinstance(source, Tensor | UntypedStorage | TypedStorage):
        raise TypeError(
            f"set_(): source must be a Tensor or a storage, not {type(source).__name__}"
        )
    if not isinstance(source, UntypedStorage) and source.dtype is not input.dtype:
        raise RuntimeError(
            f"set_: a tensor of {input.dtype} cannot show elements of {source.dtype}"
        )
    if not isinstance(source, Tensor):
        size = [source.nbytes() // input.itemsize] if size is None else size
        source = _window(source.untyped(), input.dtype, storage_offset, size, stride)
    elif size is not None:
        if not source.is_contiguous():
            raise RuntimeError("set_: a tensor that stands for its storage must be contiguous")
        offset = source.storage_offset() + storage_offset
        source = _window(UntypedStorage._of(source), input.dtype, offset, size, stride)
    _C._point_at(input, source)
    return input


@method
def is_set_to(input: Tensor, tensor: Tensor) -> bool:
    """Whether both tensors show the same memory in the same way."""
    first, second = (
        (UntypedStorage._of(each), each.storage_offset(), each.shape, each.stride())
        for each in (input, tensor)
    )
    return first == second


@method
def share_memory_(input: Tensor) -> Tensor:
    """Move the storage to memory that other processes can map. It can no longer grow."""
    UntypedStorage._of(input).share_memory_()
    return input


@method
def is_shared(input: Tensor) -> bool:
    """Whether the storage is in shared memory."""
    return UntypedStorage._of(input).is_shared()


def frombuffer(
    buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """A vector over `count` elements of a buffer, from `offset` bytes in; read-only if it is."""
    if not isinstance(dtype, constants.dtype):
        raise TypeError(f"frombuffer(): argument 'dtype' must be torch.dtype, not {dtype!r}")
    try:
        length = memoryview(buffer).nbytes
    except TypeError:
        raise ValueError(f"frombuffer: a {type(buffer).__name__} is not a buffer") from None
    nbytes = length - offset if count < 0 else count * dtype.itemsize
    if not 0 <= offset < offset + nbytes <= length or nbytes % dtype.itemsize:
        raise ValueError(
            f"frombuffer: a buffer of {length} bytes, from offset {offset}, does not hold "
            f"{'a whole, positive number of' if count <= 0 else count} elements of {dtype}"
        )
    memory = UntypedStorage._of(_C._from_buffer(buffer))[offset : offset + nbytes]
    return memory._as(dtype)._elements().requires_grad_(requires_grad)


def from_file(
    filename: str, shared: bool | None = None, size: int | None = 0, **options: Any
) -> Tensor:
    """A vector over the first `size` elements of a file. Writes reach it only if `shared`."""
    model = _C.empty(0, **options)
    if model.is_meta:
        raise RuntimeError("from_file: a file can be mapped only on the CPU")
    storage = UntypedStorage.from_file(filename, bool(shared), (size or 0) * model.itemsize)
    return storage._as(model.dtype)._elements().requires_grad_(model.requires_grad)


def borrow(data: Any, dtype: DType | None) -> Tensor | None:
    """For `tensor` and `as_tensor`: a view of an untyped storage, or of a DLPack producer."""
    if isinstance(data, UntypedStorage):
        return data._bytes() if dtype is None else data._as(dtype)._elements()
    try:
        return from_dlpack(data)
    except BufferError:
        # Memory that cannot be lent, such as a reversed array's, can still be read as a sequence.
        if hasattr(data, "__getitem__"):
            return None
        raise


def _shared_view(obj: Any, dtype: DType | None) -> Tensor | None:
    """A tensor over the memory of `obj`, or None if it has none to lend."""
    numpy = sys.modules.get("numpy")
    if isinstance(obj, Tensor):
        return obj
    if numpy and isinstance(obj, numpy.ndarray):
        return _C.from_numpy(obj)
    if numpy and isinstance(obj, numpy.generic):
        return None
    if isinstance(obj, UntypedStorage) and dtype is not None:
        return obj._as(dtype)._elements()
    if isinstance(obj, UntypedStorage | TypedStorage):
        return obj._elements()
    if hasattr(obj, "__dlpack__") or type(obj).__name__ == "PyCapsule":
        return from_dlpack(obj)
    try:
        memoryview(obj)
    except TypeError:
        return None
    return frombuffer(obj, dtype=dtype or _C.get_default_dtype())


def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: Device | str | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`obj` as a tensor. `copy` demands or forbids a copy; None shares memory where it can."""
    view = _shared_view(obj, dtype)
    result: Tensor = _C.as_tensor(obj if view is None else view, dtype, device)
    is_shared = result is view
    if copy is False and not is_shared:
        raise ValueError(f"asarray: this {type(obj).__name__} cannot be converted without a copy")
    if copy and is_shared:
        result = result.clone()
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.requires_grad_() if requires_grad else result.detach()


@method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    if self.is_meta:
        raise ValueError("DLPack has no counterpart of the meta device")
    return _DLPACK_CPU


@method
def __dlpack__(
    self: Tensor,
    *,
    stream: int | None = -1,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if self.requires_grad:
        raise BufferError("Can't export tensors that require gradient; detach() it first")
    if stream not in (None, -1):
        raise AssertionError(f"stream should be None on cpu, not {stream!r}")
    if dl_device is not None and tuple(dl_device) != _DLPACK_CPU:
        raise BufferError(f"cannot export to the DLPack device {dl_device}, only to the CPU")
    versioned = max_version is not None and max_version[0] >= 1
    return _C._to_dlpack(self.clone() if copy else self, versioned, bool(copy))


def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule, in the form from before version 1.0, over the tensor's memory."""
    return _C._to_dlpack(tensor, False, False)


def from_dlpack(
    ext_tensor: Any, *, device: Device | str | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor over the memory of a DLPack capsule, or of an object with `__dlpack__`."""
    capsule = ext_tensor
    if hasattr(ext_tensor, "__dlpack__"):
        wishes: dict[str, Any] = {} if copy is None else {"copy": copy}
        if device is not None:
            wishes["dl_device"] = _DLPACK_CPU
        try:
            capsule = ext_tensor.__dlpack__(max_version=_DLPACK_VERSION, **wishes)
            copy = copy and None
        except TypeError:
            # The protocol's way to find a producer from before version 1.0.
            capsule = ext_tensor.__dlpack__()
    return asarray(_C._from_dlpack(capsule), device=device or "cpu", copy=copy)

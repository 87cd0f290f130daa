"""The memory behind tensors."""

from __future__ import annotations

import os
import sys
from _weakref import ref

from . import _C
from ._C import Tensor
from ._core import constants as _constants
from ._core.constants import DTYPES as _DTYPES
from ._core.constants import LEGACY_NAMES as _LEGACY_NAMES
from ._loading import callbacks as _callbacks
from ._loading import lazy_modules as _submodules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Self

    from ._core.constants import device as Device
    from ._core.constants import dtype as DType

_BYTE = _DTYPES["uint8"]
_SHARED_READ_ONLY_FROM = 1 << 20
# By storage and dtype, so that `pickle` and `copy` can tell when tensors share their elements.
_typed_storages: dict[tuple[int, DType], ref[TypedStorage]] = {}


def _elements_from(args: tuple[Any, ...], dtype: DType, device: Device | str | None) -> Tensor:
    if len(args) > 1:
        raise TypeError(f"a storage takes a size or a sequence, not {len(args)} arguments")
    source: Any = args[0] if args else 0
    if hasattr(source, "__len__"):
        return _C.tensor(list(source), dtype=dtype, device=device or "cpu", requires_grad=False)
    return _C.empty(source, dtype=dtype, device=device or "cpu", requires_grad=False)


class _StorageBase:
    """What typed and untyped storages have in common: a row of elements."""

    is_cuda = is_sparse = False

    def untyped(self) -> UntypedStorage:
        """The same memory as bytes."""
        raise NotImplementedError

    def _elements(self) -> Tensor:
        raise NotImplementedError

    def _like(self, elements: Tensor) -> Self:
        raise NotImplementedError

    @property
    def _cdata(self) -> int:
        return id(self.untyped())

    @property
    def device(self) -> Device:
        """Where the memory is."""
        return self.untyped()._bytes().device

    def data_ptr(self) -> int:
        """The address of the first byte, or 0 if there is none."""
        return self.untyped()._bytes().data_ptr()

    def nbytes(self) -> int:
        """The size in bytes."""
        return self.untyped()._bytes().numel()

    def size(self) -> int:
        """The number of elements."""
        return self._elements().numel()

    __len__ = size

    def element_size(self) -> int:
        """The bytes in one element."""
        return self._elements().element_size()

    def tolist(self) -> list[Any]:
        """The elements as Python numbers."""
        return self._elements().tolist()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._elements().select(0, index).item()
        start, stop, step = index.indices(self.size())
        if step != 1:
            raise RuntimeError(f"a storage can be sliced only with a step of 1, not {step}")
        width = self.element_size()
        return self._like(_C._from_buffer(self.untyped()._memory()[start * width : stop * width]))

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._elements()[index] = value

    def fill_(self, value: Any) -> Self:
        """Set every element to `value`."""
        self._elements().fill_(value)
        return self

    def copy_(self, source: _StorageBase, non_blocking: bool = False) -> Self:
        """Overwrite the elements with those of a storage of the same size."""
        if source.size() != self.size():
            raise RuntimeError(f"copy_: sizes {self.size()} and {source.size()} do not match")
        self._elements().copy_(source._elements(), non_blocking)
        return self

    def clone(self) -> Self:
        """A copy with memory of its own."""
        return self._like(self.untyped()._bytes().clone())

    __copy__ = clone

    def to(self, *, device: Device | str, non_blocking: bool = False) -> Self:
        """This storage if it is on `device`, else a copy that is."""
        elements = self.untyped()._bytes()
        moved = elements.to(device, non_blocking=non_blocking)
        return self if moved is elements else self._like(moved)

    def cpu(self) -> Self:
        """This storage, unless it is a meta storage."""
        return self.to(device="cpu")

    def new(self) -> Self:
        """An empty storage of the same kind."""
        return self._like(self.untyped()._bytes().new_empty(0))

    def resizable(self) -> bool:
        """Whether the memory may move: no array, file or other process shares it."""
        return _C._describe_storage(self.untyped()._bytes())[0]

    def resize_(self, size: int) -> Self:
        """Change the number of elements. A storage cannot shrink while tensors are over it."""
        _C._resize_storage(self.untyped()._bytes(), size * self.element_size())
        return self

    def is_pinned(self) -> bool:
        """False: pinning needs an accelerator."""
        return False

    def _shared_buffer(self) -> Any:
        return _C._describe_storage(self.untyped()._bytes())[1]

    def is_shared(self) -> bool:
        """Whether other processes can map this memory."""
        return self._shared_buffer() is not None

    def share_memory_(self) -> Self:
        """Move the bytes to shared memory. Arrays that showed them keep the old values."""
        _callbacks.share_storage(self.untyped())
        return self

    def _text(self, details: str) -> str:
        rows = ["..."] if self.device.type == "meta" else [f" {value}" for value in self]
        kind = f"torch.storage.{type(self).__name__}({details}device={self.device})"
        return "\n".join([*rows, f"[{kind} of size {self.size()}]"])


StorageBase = _C.StorageBase


class UntypedStorage(_C.StorageBase, _StorageBase):
    """The bytes that a tensor and its views share. Takes a size, or a sequence of bytes."""

    def __new__(cls, *args: Any, device: Device | str | None = None) -> Self:
        return cls._of(_elements_from(args, _BYTE, device))

    @classmethod
    def from_file(
        cls, filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0
    ) -> UntypedStorage:
        """The first `nbytes` of a file, mapped. Writes reach the file only if it is `shared`."""
        from ._core.mapped_memory import map_file

        return cls._of(_C._from_buffer(map_file(filename, nbytes, shared=shared), shared))

    @classmethod
    def from_buffer(
        cls, buffer: Any, byte_order: str = "native", *, dtype: DType
    ) -> UntypedStorage:
        """A copy of a buffer whose numbers are in the "little", "big" or "native" order."""
        storage = cls._of(_C._from_buffer(buffer).clone())
        if byte_order not in ("little", "big", "native") or storage.nbytes() % dtype.itemsize:
            raise ValueError(
                f"from_buffer: cannot read {storage.nbytes()} bytes as {byte_order!r} {dtype}"
            )
        if byte_order not in ("native", sys.byteorder):
            storage.byteswap(dtype)
        return storage

    def untyped(self) -> UntypedStorage:
        return self

    def _elements(self) -> Tensor:
        return self._bytes()

    def _like(self, elements: Tensor) -> UntypedStorage:
        return UntypedStorage._of(elements)

    def _memory(self) -> memoryview:
        return memoryview(_C._export_storage(self._bytes()))

    def _as(self, dtype: DType) -> TypedStorage:
        key = id(self), dtype
        known = _typed_storages.get(key)
        typed = known() if known else None
        if typed is None:
            typed = TypedStorage(wrap_storage=self, dtype=dtype)
            _typed_storages[key] = ref(typed, lambda _, pop=_typed_storages.pop: pop(key, None))  # type: ignore[misc]
        return typed

    def byteswap(self, dtype: DType) -> None:
        """Reverse the bytes of each number of this dtype."""
        width, memory = dtype.to_real().itemsize, self._memory()
        if len(memory) % width:
            raise RuntimeError(f"byteswap: {len(memory)} bytes are not a whole number of {dtype}")
        _submodules.load("numpy").frombuffer(memory, f"u{width}").byteswap(inplace=True)

    def __deepcopy__(self, memo: dict[int, Any]) -> UntypedStorage:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        from pickle import PickleBuffer

        memory = self._memory()
        return _from_pickled_buffer, (PickleBuffer(memory) if protocol >= 5 else bytes(memory),)

    def __repr__(self) -> str:
        return self._text("")


class TypedStorage(_StorageBase):
    """A storage read as elements of one dtype, which is how checkpoints describe memory."""

    def __init__(
        self,
        *args: Any,
        device: Device | str | None = None,
        dtype: DType | None = None,
        wrap_storage: UntypedStorage | None = None,
        _internal: bool = False,
    ) -> None:
        self.dtype: DType = dtype or _C.get_default_dtype()
        if wrap_storage is None:
            wrap_storage = UntypedStorage._of(_elements_from(args, self.dtype, device))
        elif args or device or dtype is None or not isinstance(wrap_storage, UntypedStorage):
            raise RuntimeError(
                "TypedStorage: wrap_storage takes an UntypedStorage and a dtype only"
            )
        self._untyped_storage = wrap_storage

    def untyped(self) -> UntypedStorage:
        return self._untyped_storage

    def _elements(self) -> Tensor:
        count = self.nbytes() // self.dtype.itemsize
        return _C._window_on_storage(self._untyped_storage._bytes(), self.dtype, 0, count, 1)

    def _like(self, elements: Tensor) -> Any:
        return UntypedStorage._of(elements)._as(self.dtype)

    def __deepcopy__(self, memo: dict[int, Any]) -> TypedStorage:
        from copy import deepcopy

        return deepcopy(self._untyped_storage, memo)._as(self.dtype)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        if protocol >= 5 or self.dtype not in _LEGACY_NAMES:
            return _with_dtype, (self._untyped_storage, self.dtype)
        # The form that PyTorch's own pickles have, so that it can read this one.
        return _load_from_bytes, (_callbacks.storage_as_bytes(self),)

    def __repr__(self) -> str:
        return self._text(f"dtype={self.dtype}, ")


class _LegacyStorageType(type):
    dtype: _constants.dtype

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, TypedStorage) and instance.dtype is cls.dtype

    def __call__(cls, *args: Any) -> TypedStorage:
        return TypedStorage(*args, dtype=cls.dtype)

    def from_buffer(cls, buffer: Any, byte_order: str = "native") -> TypedStorage:
        """A copy of a buffer whose numbers are in the "little", "big" or "native" order."""
        return UntypedStorage.from_buffer(buffer, byte_order, dtype=cls.dtype)._as(cls.dtype)

    def from_file(cls, filename: str, shared: bool = False, size: int = 0) -> TypedStorage:
        """The first `size` elements of a file, mapped."""
        return UntypedStorage.from_file(filename, shared, size * cls.dtype.itemsize)._as(cls.dtype)


# `FloatStorage` and its kin.
_STORAGE_TYPES = {
    dtype: _LegacyStorageType(
        f"{name}Storage",
        (TypedStorage,),
        {"dtype": dtype, "__module__": "rushlight", "__doc__": f"A storage of {dtype}."},
    )
    for dtype, name in _LEGACY_NAMES.items()
}


def _with_dtype(storage: UntypedStorage, dtype: DType) -> TypedStorage:
    return storage._as(dtype)


def _from_pickled_buffer(buffer: Any) -> UntypedStorage:
    elements = _C._from_buffer(buffer)
    # A copy can be written and resized. It is cheap for what came within the pickle, and for the
    # small models and states that Ray delivers read-only.
    is_small = elements.numel() < _SHARED_READ_ONLY_FROM
    copies = type(buffer) in (bytes, bytearray) or (is_small and memoryview(buffer).readonly)
    return UntypedStorage._of(elements.clone() if copies else elements)


def _load_from_bytes(data: bytes) -> TypedStorage:
    from io import BytesIO

    return _callbacks.load_checkpoint(BytesIO(data), weights_only=True)

"""What a tensor points at. A storage is passed as any tensor over it."""

from __future__ import annotations

from functools import partial

from .._declare import (
    DType,
    Ints,
    Kind,
    MemoryFormat,
    Shape,
    Tensor,
    native,
)

repointing = partial(native, lazy_bits=True, kind=Kind.Memory)
primitive = partial(repointing, public=False, method=False)


@repointing(function=False)
def resize_(input: Tensor, size: Shape, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """Take this shape over the same memory, which grows if need be. New elements are not set."""


@repointing()
def resize_as_(
    input: Tensor, the_template: Tensor, *, memory_format: MemoryFormat | None = None
) -> Tensor:
    """`resize_` to the shape of another tensor."""


@primitive(name="_point_at", cpp_name="set_to", overridable=False)
def set_to(input: Tensor, source: Tensor) -> None:
    """Make `input` show the memory that `source` does."""


@primitive(name="_window_on_storage", cpp_name="window_on_storage", overridable=False)
def window_on_storage(
    storage: Tensor, dtype: DType, offset: int, size: Ints, stride: Ints
) -> Tensor:
    """A tensor over the storage. Raises if it would reach outside."""


@primitive(name="_resize_storage", cpp_name="resize_storage", overridable=False)
def resize_storage(storage: Tensor, nbytes: int) -> None:
    """Change the size of a storage, which shrinks only under `storage` alone, and empties it."""


@primitive(name="_move_to_shared_memory", cpp_name="move_to_shared_memory", overridable=False)
def move_to_shared_memory(storage: Tensor, mapping: object) -> None:
    """Move the storage's bytes to `mapping`, a shared buffer, unless it is shared already."""


@primitive(name="_from_buffer", cpp_name="from_buffer", overridable=False)
def from_buffer(buffer: object, shared: bool = False) -> Tensor:
    """A uint8 tensor over a contiguous buffer, which may be `shared` with other processes."""


@primitive(name="_export_storage", cpp_name="export_storage", overridable=False)
def export_storage(storage: Tensor) -> object:
    """An object with the buffer protocol over the whole storage."""


@primitive(name="_describe_storage", cpp_name="describe_storage", overridable=False)
def describe_storage(storage: Tensor) -> object:
    """Whether it may be resized, and its buffer if that is shared, or None."""


@primitive(name="_to_dlpack", cpp_name="to_dlpack", overridable=False)
def to_dlpack(input: Tensor, versioned: bool, copied: bool) -> object:
    """A DLPack capsule over the tensor's memory."""


@primitive(name="_from_dlpack", cpp_name="from_dlpack", overridable=False)
def from_dlpack(capsule: object) -> Tensor:
    """A tensor over the memory of a DLPack capsule, which this consumes."""

"""Sends storages to other processes as descriptors of shared memory."""

from __future__ import annotations

import os
import tempfile
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import IO, Any

from .. import _C
from .._C import Tensor
from .._mapped_memory import SharedMapping, map_shared
from ..storage import TypedStorage, UntypedStorage, _with_dtype


def _anonymous_file() -> IO[bytes]:
    # Containers give /dev/shm little room, but a Python built for an old glibc, as conda's is,
    # has no memfd_create.
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("rushlight"), "r+b")
    return tempfile.TemporaryFile(dir="/dev/shm")


def shared_copy(memory: memoryview) -> SharedMapping | bytearray:
    """These bytes in memory that lasts until no process maps it."""
    if not memory:
        return bytearray()
    with _anonymous_file() as file:
        # Written and not copied into the mapping, so that a lack of space raises, and is no signal.
        file.write(memory)
        file.flush()
        return map_shared(file.fileno(), len(memory))


def rebuild_storage(handle: Any, nbytes: int) -> UntypedStorage:
    """The receiving end of `reduce_storage`."""
    if nbytes == 0:
        return UntypedStorage().share_memory_()
    descriptor = handle.detach()
    try:
        return UntypedStorage._of(_C._from_buffer(map_shared(descriptor, nbytes), True))
    finally:
        os.close(descriptor)


def reduce_storage(storage: UntypedStorage) -> tuple[Any, ...]:
    """Move a storage to shared memory, and describe it. The sender must outlive its receipt."""
    nbytes = storage.share_memory_().nbytes()
    return rebuild_storage, (DupFd(storage._shared_buffer().descriptor) if nbytes else None, nbytes)


def reduce_typed_storage(storage: TypedStorage) -> tuple[Any, ...]:
    """`reduce_storage`, with a dtype."""
    return _with_dtype, (storage.untyped(), storage.dtype)


def reduce_tensor(tensor: Tensor) -> Any:
    """An ordinary pickle of a leaf, whose storage then goes through `reduce_storage`."""
    if not tensor.is_leaf:
        raise RuntimeError(
            "a non-leaf tensor which requires_grad cannot be sent to another process, since its "
            "graph cannot; detach() it first"
        )
    return tensor.__reduce_ex__(4)


ForkingPickler.register(UntypedStorage, reduce_storage)
ForkingPickler.register(TypedStorage, reduce_typed_storage)
ForkingPickler.register(Tensor, reduce_tensor)

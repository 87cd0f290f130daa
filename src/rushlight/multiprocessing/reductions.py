"""Sends storages to other processes as references to shared memory."""

from __future__ import annotations

# Sending would import the first three on a queue's thread, and a process forked meanwhile would
# hang on their locks. A fork waits for what this package imports.
import contextvars  # noqa: F401
import hmac  # noqa: F401
import multiprocessing.resource_sharer  # noqa: F401
import os
from multiprocessing.reduction import DupFd
from typing import Any

from .. import _C
from .._C import Tensor
from .._core import mapped_memory as _mapped_memory
from .._core.mapped_memory import Identity as _Identity
from .._core.mapped_memory import identity_of as _identity_of
from .._core.mapped_memory import map_shared as _map_shared
from ..storage import TypedStorage, UntypedStorage, _with_dtype
from . import _named_files, _shared_memory

# What a pipe holds. A program may well read a larger message only while its sender lives.
_ALWAYS_KEPT_BYTES = 1 << 16


def _over(mapping: _mapped_memory.Mapping) -> UntypedStorage:
    return UntypedStorage._of(_C._from_buffer(mapping, True))


def _sender_has_ended() -> RuntimeError:
    return RuntimeError(
        "a tensor cannot be received, since the process that sent it has ended. Keep that process "
        "alive until then, or have it call "
        "torch.multiprocessing.set_sharing_strategy('file_system')"
    )


def _rebuild_empty() -> UntypedStorage:
    return UntypedStorage().share_memory_()


def _rebuild_from_descriptor(handle: Any, nbytes: int) -> UntypedStorage:
    try:
        descriptor = handle.detach()
    except (FileNotFoundError, ConnectionError, EOFError) as error:
        raise _sender_has_ended() from error
    return _over(_shared_memory.map_and_hold(descriptor, nbytes))


def _rebuild_from_ticket(ticket: str, nbytes: int) -> UntypedStorage:
    try:
        return _over(_named_files.redeem(ticket, nbytes))
    except FileNotFoundError as error:
        raise _sender_has_ended() from error


def _rebuild_from_file(path: str, identity: _Identity | None, nbytes: int) -> UntypedStorage:
    refusal = f"a tensor over {path} cannot be received, since that file was removed or replaced"
    try:
        descriptor = os.open(path, os.O_RDWR)
    except FileNotFoundError as error:
        raise RuntimeError(refusal) from error
    try:
        status = os.fstat(descriptor)
        if _identity_of(status) != identity or status.st_size < nbytes:
            raise RuntimeError(refusal)
        mapping = _map_shared(descriptor, nbytes)
    finally:
        os.close(descriptor)
    mapping.path = path
    return _over(mapping)


def reduce_storage(storage: UntypedStorage) -> tuple[Any, ...]:
    """Move a storage to shared memory, and describe it to one receiver."""
    _shared_memory.share(storage, to_send=True)
    mapping, nbytes = storage._shared_buffer(), storage.nbytes()
    if nbytes == 0:
        return _rebuild_empty, ()
    if mapping.descriptor is not None and mapping.identity is not None:
        return _rebuild_from_descriptor, (DupFd(mapping.descriptor), nbytes)
    if not mapping.is_temporary:
        return _rebuild_from_file, (mapping.path, mapping.identity, nbytes)
    # Otherwise every queue that is abandoned with large tensors in it would keep their memory.
    expires = nbytes > _ALWAYS_KEPT_BYTES and _shared_memory.strategy != "file_system"
    return _rebuild_from_ticket, (_named_files.issue_ticket(mapping.path, expires=expires), nbytes)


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

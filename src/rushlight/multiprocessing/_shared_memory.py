"""Moves storages to shared memory, of the kind that the sharing strategy asks for."""

from __future__ import annotations

import multiprocessing
import os
from contextlib import suppress

from .. import _C
from .._core.mapped_memory import Mapping, anonymous_file, hold_descriptor, map_shared
from ..storage import UntypedStorage
from . import _named_files

STRATEGIES = frozenset({"file_descriptor", "file_system"})
# None until the program chooses.
strategy: str | None = None


def map_and_hold(descriptor: int, nbytes: int) -> Mapping:
    """Map memory that has no name, keeping the means to send it on. Closes `descriptor`."""
    try:
        mapping = map_shared(descriptor, nbytes)
        hold_descriptor(mapping, descriptor)
        return mapping
    finally:
        os.close(descriptor)


def _allocate(nbytes: int, *, to_send: bool) -> Mapping | bytearray:
    if nbytes == 0:
        return bytearray()
    if strategy == "file_system":
        return _named_files.create(nbytes)
    # A descriptor is fetched from its sender, and a child often ends as soon as it has sent.
    may_end_first = to_send and multiprocessing.parent_process() is not None
    if strategy is None and may_end_first and _named_files.has_room_for(nbytes):
        with suppress(OSError):
            return _named_files.create(nbytes)
    return map_and_hold(anonymous_file(nbytes), nbytes)


def share(storage: UntypedStorage, *, to_send: bool = False) -> None:
    """Move the bytes to shared memory, unless they are there."""
    if storage.device.type == "meta":
        raise NotImplementedError("share_memory_: a meta storage has no data")
    if not storage.is_shared():
        _C._move_to_shared_memory(storage._bytes(), _allocate(storage.nbytes(), to_send=to_send))

"""What this process has open, which a rename would leave with a file's old contents."""

from __future__ import annotations

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import IO

# It means nothing to a descriptor that only reads, so it can mark those that `load` opens.
_OPENED_BY_LOAD = os.O_DSYNC


def open_to_load(path: str | os.PathLike[str]) -> IO[bytes]:
    """The file, open in a way that tells a concurrent `save` to leave these contents be."""
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | _OPENED_BY_LOAD))


def _is_being_read(descriptor: int, size: int) -> bool:
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    if flags & os.O_ACCMODE != os.O_RDONLY:
        return False
    return bool(flags & _OPENED_BY_LOAD) or 0 < os.lseek(descriptor, 0, os.SEEK_CUR) < size


def is_held_open(status: os.stat_result) -> bool:
    """Whether the program has a handle on this file, other than one in the middle of reading."""
    descriptors: list[str] = []
    with suppress(OSError):
        descriptors = os.listdir("/proc/self/fd")
    for descriptor in map(int, descriptors):
        with suppress(OSError):
            is_same = os.path.samestat(os.fstat(descriptor), status)
            if is_same and not _is_being_read(descriptor, status.st_size):
                return True
    return False


def is_mapped(path: Path) -> bool:
    """Whether any of this process's memory is a mapping of the file at this resolved path."""
    return b" " + os.fsencode(path) + b"\n" in Path("/proc/self/maps").read_bytes()

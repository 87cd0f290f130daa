"""Hidden files that hold new contents until they are whole.

A draft is locked while it is written, so one that is not locked was left by a killed process.
"""

from __future__ import annotations

import fcntl
import itertools
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

_PREFIX = ".rushlight-draft-"
# Some network file systems keep locks to one machine, so others' drafts are judged by age too.
_SECONDS_TO_ABANDON = 3600
# A folder is searched in full only once, or filling it would take quadratic time.
_MOST_ENTRIES_SEARCHED_AGAIN = 1000
_large_folders: set[Path] = set()


def _prefix_of_this_machine() -> str:
    return f"{_PREFIX}{zlib.crc32(os.fsencode(os.uname().nodename)):08x}-"


def _remove_if_abandoned(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        age = time.time() - os.fstat(descriptor).st_mtime
        if path.name.startswith(_prefix_of_this_machine()) or age > _SECONDS_TO_ABANDON:
            path.unlink()
    finally:
        os.close(descriptor)


def _remove_abandoned(folder: Path) -> None:
    limit = _MOST_ENTRIES_SEARCHED_AGAIN if folder in _large_folders else None
    with suppress(OSError), os.scandir(folder) as entries:
        names = [entry.name for entry in itertools.islice(entries, limit)]
        if len(names) > _MOST_ENTRIES_SEARCHED_AGAIN:
            _large_folders.add(folder)
        for name in names:
            if name.startswith(_PREFIX):
                with suppress(OSError):
                    _remove_if_abandoned(folder / name)


def new_draft(folder: Path, mode: int) -> IO[bytes]:
    """An empty, locked file. The caller renames or removes it before closing it."""
    _remove_abandoned(folder)
    while True:
        path = folder / f"{_prefix_of_this_machine()}{os.urandom(8).hex()}"
        draft = open(path, "x+b", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        # Where there are no locks, nobody can take one to remove the draft either.
        with suppress(OSError):
            fcntl.flock(draft, fcntl.LOCK_EX)
        # Another save may have found it before it was locked.
        if os.fstat(draft.fileno()).st_nlink:
            return draft
        draft.close()

"""Reading and writing files so that a failure loses nothing and a false length costs nothing."""

from __future__ import annotations

import errno
import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

PIECE_BYTES = 1 << 20


class PiecewiseReader:
    """Reads like `file`, which would set aside all that it is asked for before it reads any."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.readline = file, file.readline

    def read(self, size: int) -> bytes:
        if size <= PIECE_BYTES:
            return self._file.read(size)
        pieces = []
        while size and (piece := self._file.read(min(size, PIECE_BYTES))):
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)


class CountingWriter:
    """Writes everything it is given, never seeks, and counts from where it began."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def write(self, data: Any) -> int:
        remaining = memoryview(data)
        size = len(remaining)
        # A raw file may take only part.
        while isinstance(self._file, io.RawIOBase) and remaining:
            taken = self._file.write(remaining)
            if not taken:
                raise BlockingIOError(errno.EAGAIN, "save: the file takes no more data")
            remaining = remaining[taken:]
        if remaining:
            self._file.write(data)
        self._position += size
        return size

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` if the block succeeds."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device has no contents to protect, and must stay what it is.
        with open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise RuntimeError(f"save: Parent directory {target.parent} does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

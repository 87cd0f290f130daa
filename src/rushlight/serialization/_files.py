"""Adapters for the file objects that callers pass, which may do no more than they must."""

from __future__ import annotations

import errno
import io
from functools import partial
from typing import IO, Any

PIECE_BYTES = 1 << 20


def read_fully(file: IO[bytes], size: int) -> bytes:
    """`size` bytes, or all that are left.

    A raw file may give fewer than it is asked for, and any file first sets aside room for all.
    """
    data = file.read(min(size, PIECE_BYTES))
    if len(data) == size:
        return data
    pieces = [data]
    while pieces[-1] and (size := size - len(pieces[-1])):
        pieces.append(file.read(min(size, PIECE_BYTES)))
    return b"".join(pieces)


class PiecewiseReader:
    """Reads like `file`, but by `read_fully`, and needs no `readline` of it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read = partial(read_fully, file)
        self.readline = getattr(file, "readline", None) or partial(_read_line, file)


def _read_line(file: IO[bytes]) -> bytes:
    line = bytearray()
    while not line.endswith(b"\n") and (byte := file.read(1)):
        line += byte
    return bytes(line)


class InflatedPickle(io.BytesIO):
    """A pickle in memory, with the size of the file that it came from."""

    def __init__(self, data: bytes, file_size: int) -> None:
        super().__init__(data)
        self.file_size = file_size


class CountingWriter:
    """Writes everything it is given, never seeks, and counts from where it began."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0
        self._is_raw = isinstance(file, io.RawIOBase)

    def write(self, data: Any) -> int:
        remaining = memoryview(data)
        size = len(remaining)
        # A raw file may take only part.
        while self._is_raw and remaining:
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


class FilePart:
    """A range of a file, as a file of its own. It needs only `read` and `seek` of the whole."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._position = file, 0
        self.start, self.size = start, size

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "a position is before the start of the file")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        available = self.size - self._position
        size = available if size < 0 else min(size, available)
        if size <= 0:
            return b""
        self._file.seek(self.start + self._position)
        data = read_fully(self._file, size)
        self._position += len(data)
        return data

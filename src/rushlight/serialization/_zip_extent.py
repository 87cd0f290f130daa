"""Finds where one zip file ends, in a file that may hold others before and after it."""

from __future__ import annotations

import io
import struct
from typing import IO

from ._files import PIECE_BYTES, FilePart

_END_SIGNATURE, _ZIP64_END_SIGNATURE = b"PK\x05\x06", b"PK\x06\x06"
# The size and offset of the directory, and the length of the comment that follows.
_END = struct.Struct("<4s8xIIH")
# With the locator that follows it.
_ZIP64_END = struct.Struct("<4s36xQQ20x")


def _end_of_archive(rest: FilePart, position: int) -> int | None:
    """Where the archive that begins `rest` ends, if its last record is at `position`."""
    rest.seek(position)
    record = rest.read(_END.size)
    if len(record) < _END.size or not record.startswith(_END_SIGNATURE):
        return None
    _, size, offset, comment = _END.unpack(record)
    directory_end = position
    if position >= _ZIP64_END.size:
        rest.seek(position - _ZIP64_END.size)
        signature, *extent = _ZIP64_END.unpack(rest.read(_ZIP64_END.size))
        if signature == _ZIP64_END_SIGNATURE:
            (size, offset), directory_end = extent, position - _ZIP64_END.size
    # Offsets count from the archive's start, so another archive's do not add up here.
    return position + _END.size + comment if offset + size == directory_end else None


def _search(rest: FilePart, size: int) -> int | None:
    for piece_start in range(0, size, PIECE_BYTES):
        rest.seek(piece_start)
        piece, found = rest.read(PIECE_BYTES + len(_END_SIGNATURE) - 1), -1
        while (found := piece.find(_END_SIGNATURE, found + 1)) >= 0:
            if end := _end_of_archive(rest, piece_start + found):
                return end
    return None


def archive_at_position(file: IO[bytes]) -> FilePart:
    """The zip file that starts where `file` stands, or else all that follows."""
    start = file.tell()
    file.seek(0, io.SEEK_END)
    size = file.tell() - start
    rest = FilePart(file, start, size)
    end = _end_of_archive(rest, max(size - _END.size, 0)) or _search(rest, size) or size
    return FilePart(file, start, min(end, size))

"""Finds the globals in a pickle that this process has written, without a Python step for data."""

from __future__ import annotations

import pickle
import pickletools
import re
from array import array
from collections.abc import Iterator
from typing import NamedTuple

_LENGTH_BYTES = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
# For each opcode, the size of its argument, or a negative code for how that size is given.
_ARGUMENTS = {ord(each.code): each.arg.n if each.arg else 0 for each in pickletools.opcodes}
_GLOBAL, _STACK_GLOBAL, _FRAME, _MEMOIZE = (
    pickle.GLOBAL + pickle.STACK_GLOBAL + pickle.FRAME + pickle.MEMOIZE
)
_GETS = pickle.BINGET + pickle.LONG_BINGET
_SHORT_TEXT_BYTES = 64


def _run_without(excluded: bytes, *more: bytes) -> re.Pattern[bytes]:
    """Matches a run of opcodes whose arguments have a fixed size, or of `more`."""
    choices = []
    for size in sorted({size for size in _ARGUMENTS.values() if size >= 0}):
        codes = bytes(
            code for code, each in _ARGUMENTS.items() if each == size and code not in excluded
        )
        choices.append(b"[%b]%b" % (re.escape(codes), b"." * size))
    return re.compile(b"(?:%b)*+" % b"|".join([*choices, *more]), re.DOTALL)


_SHORT_TEXT = b"%b(?:%b)" % (
    pickle.BINUNICODE,
    b"|".join(b"\\x%02x\0\0\0.{%d}" % (size, size) for size in range(_SHORT_TEXT_BYTES)),
)
_DATA_BEFORE_PROTOCOL_4 = _run_without(pickle.STOP, _SHORT_TEXT)
# Names are then ordinary strings, which may come from the memo.
_DATA_FROM_PROTOCOL_4 = _run_without(
    pickle.STOP + pickle.STACK_GLOBAL + pickle.FRAME + pickle.MEMOIZE + _GETS
)


class Found(NamedTuple):
    """Where an opcode is. A global has names, and the header of a frame has none."""

    start: int
    end: int
    names: tuple[str, str] | None


def _argument(data: bytes, position: int) -> tuple[int, int]:
    """Where the argument of the opcode at `position` starts and ends, without its length."""
    size, start = _ARGUMENTS[data[position]], position + 1
    if size >= 0:
        return start, start + size
    if size == pickletools.UP_TO_NEWLINE:
        end = data.index(b"\n", start) + 1
        return start, data.index(b"\n", end) + 1 if data[position] == _GLOBAL else end
    contents = start + _LENGTH_BYTES[size]
    return contents, contents + int.from_bytes(data[start:contents], "little")


def _text(data: bytes, position: int) -> str:
    start, end = _argument(data, position)
    return data[start:end].decode()


def globals_and_frames(data: bytes) -> Iterator[Found]:
    """Each GLOBAL, STACK_GLOBAL and FRAME, in order."""
    is_newer = data.startswith(pickle.PROTO) and data[1] >= 4
    skip = (_DATA_FROM_PROTOCOL_4 if is_newer else _DATA_BEFORE_PROTOCOL_4).match
    # Where the last two strings were written, and the last one before each entry of the memo.
    below, top, memo = 0, 0, array("q")
    position, last = 0, len(data) - 1
    while (position := skip(data, position).end()) < last:  # type: ignore[union-attr]
        code = data[position]
        if code == _MEMOIZE:
            memo.append(top)
            position += 1
            continue
        start, end = _argument(data, position)
        if code == _GLOBAL:
            module, name, _ = data[start:end].decode().split("\n")
            yield Found(position, end, (module, name))
        elif code == _STACK_GLOBAL:
            yield Found(position, end, (_text(data, below), _text(data, top)))
        elif code == _FRAME:
            yield Found(position, end, None)
        elif code in _GETS:
            below, top = top, memo[int.from_bytes(data[start:end], "little")]
        else:
            below, top = top, position
        position = end

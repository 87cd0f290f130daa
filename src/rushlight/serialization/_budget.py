"""Keeps the work of unpickling in proportion to the pickle's length.

Two bytes of a pickle can name an earlier object of any size, to have it copied or hashed again.
Each such step is paid for before it runs, in units of about a byte of memory or a few nanoseconds.
"""

from __future__ import annotations

import pickletools
import sys
from collections.abc import Collection, Iterable
from itertools import islice
from typing import IO, Any, NamedTuple

from ._allowed import refusal

# Hashing a tuple recurses in C with no check, and visits a shared part each time that it occurs.
# The pickler stops short of this depth, at Python's default limit on recursion.
DEEPEST_TUPLE = 1000
MOST_TUPLES_WITHIN_ONE = 10**9

FREE_UNITS = 1 << 25
# One byte of a pickle can make an empty set, which takes about as much.
UNITS_PER_BYTE = 256
_COPY_UNITS = 128
_HASH_UNITS = 1

# A byte of pickle can take hundreds once it is loaded, so a deflated one may unpack only so far.
_FREE_PICKLE_BYTES, _PICKLE_BYTES_PER_BYTE = 1 << 20, 16
# Numbers and strings take about ten times their bytes, and long runs of them deflate best.
_FREE_PLAIN_BYTES = 1 << 27
_PLAIN_OPCODES = frozenset({
    "NONE", "NEWTRUE", "NEWFALSE", "BININT", "BININT1", "BININT2", "LONG1", "LONG4", "BINFLOAT",
    "BINUNICODE", "SHORT_BINUNICODE", "BINBYTES", "SHORT_BINBYTES", "BINGET", "LONG_BINGET",
})  # fmt: skip


def _longest_pickle(file_size: int) -> int:
    return _FREE_PICKLE_BYTES + _PICKLE_BYTES_PER_BYTE * file_size


def check_inflated_size(size: int, file_size: int) -> None:
    """Refuse a pickle that is too long for its file, whatever it holds."""
    if size > _FREE_PLAIN_BYTES + _longest_pickle(file_size):
        raise refusal(f"a file of {file_size} bytes is deflated from a pickle of {size}")


def check_inflated_contents(data: bytes, file_size: int) -> None:
    """Refuse a pickle with too many steps for its file, not counting numbers and strings."""
    allowed = _longest_pickle(file_size)
    if len(data) <= allowed:
        return
    costly = (each for each, _, _ in pickletools.genops(data) if each.name not in _PLAIN_OPCODES)
    if next(islice(costly, allowed, None), None):
        raise refusal(
            f"a file of {file_size} bytes is deflated from a pickle of {len(data)}, which builds "
            "too many objects"
        )


class _Nest(NamedTuple):
    depth: int
    tuples: int
    hash_units: int
    # Held so that its id stays its own.
    value: object


class Budget:
    """What one pickle has spent, against how much of it has been read."""

    def __init__(self, file: IO[bytes], file_size: int | None) -> None:
        self._file, self._start = file, file.tell()
        # Bytes that came of deflating do not all earn an allowance.
        self._longest = sys.maxsize if file_size is None else _longest_pickle(file_size)
        self._spent, self._allowance = 0, FREE_UNITS
        self._nests: dict[int, _Nest] = {}
        # By the hash as text, since a file cannot make strings collide.
        self._keys: dict[str, list[object]] = {}

    def _spend(self, units: int) -> None:
        self._spent += units
        if self._spent > self._allowance:
            length = self._file.tell() - self._start
            self._allowance = FREE_UNITS + UNITS_PER_BYTE * min(length, self._longest)
            if self._spent > self._allowance:
                raise refusal(f"{length} bytes of pickle ask for too much copying and hashing")

    def _hash_units(self, value: object) -> int:
        if isinstance(value, int):
            return _HASH_UNITS + value.bit_length() // 64
        if isinstance(value, (str, bytes)):
            return _HASH_UNITS + len(value) // 64
        nest = self._nests.get(id(value))
        return nest.hash_units if nest else _HASH_UNITS

    def _count_rivals(self, key: object) -> int:
        return len(self._keys.get(hex(hash(key)), ()))

    def pay_to_copy(self, values: Iterable[object]) -> None:
        """Pay for a shallow copy of each value."""
        for value in values:
            if isinstance(value, (tuple, list, dict)):
                self._spend(_COPY_UNITS * len(value))
            elif isinstance(value, (str, bytes)):
                self._spend(len(value))

    def pay_to_hash(self, value: object) -> None:
        """Pay for hashing `value`, or comparing it with one other."""
        self._spend(self._hash_units(value))

    def pay_to_insert(self, keys: Iterable[object]) -> None:
        """Pay for putting `keys` in a dict or set, where each meets every other of its hash."""
        for key in keys:
            units = self._hash_units(key)
            self._spend(units)
            if type(key) in (str, bytes):
                continue
            if type(key) is int and abs(key) < sys.hash_info.modulus:
                # These are their own hashes, so they meet only keys of other kinds.
                self._spend(units * self._count_rivals(key))
                continue
            rivals = self._keys.setdefault(hex(hash(key)), [])
            self._spend(units * len(rivals))
            if key not in rivals:
                rivals.append(key)

    def measure(self, made: Collection[Any]) -> None:
        """Note what a new tuple or frozenset will cost as a key, and refuse one nested too far."""
        inner = [self._nests[id(item)] for item in made if id(item) in self._nests]
        depth, tuples = 1, 1
        if inner:
            depth += max(nest.depth for nest in inner)
            tuples += sum(nest.tuples for nest in inner)
        if depth > DEEPEST_TUPLE or tuples > MOST_TUPLES_WITHIN_ONE:
            raise refusal(
                f"tuples nest more than {DEEPEST_TUPLE} deep or {MOST_TUPLES_WITHIN_ONE} in all"
            )
        if isinstance(made, frozenset):
            # Comparing two sets looks each item up again.
            units = sum(self._hash_units(item) * max(1, self._count_rivals(item)) for item in made)
        else:
            units = sum(map(self._hash_units, made))
        self._nests[id(made)] = _Nest(depth, tuples, _HASH_UNITS + units, made)

"""Reads safetensors files: the length of a JSON header, the header, and then the elements."""

from __future__ import annotations

import io
import json
import math
import sys
from typing import IO, Any, NamedTuple

from .. import _C
from .._C import Tensor
from .._core import constants
from .._core.mapped_memory import map_private
from ..storage import UntypedStorage
from ._storages import Restorer, fill

_LENGTH_BYTES = 8
# The format's own limit.
_LONGEST_HEADER = 100_000_000
_DTYPE_NAMES = {
    "BOOL": "bool", "U8": "uint8", "I8": "int8", "U16": "uint16", "I16": "int16", "U32": "uint32",
    "I32": "int32", "U64": "uint64", "I64": "int64", "F16": "float16", "BF16": "bfloat16",
    "F32": "float32", "F64": "float64", "C64": "complex64", "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz", "F8_E5M2": "float8_e5m2", "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}  # fmt: skip


class _Entry(NamedTuple):
    start: int
    end: int
    name: str
    dtype: constants.dtype
    shape: list[int]


def is_start_of_one(head: bytes) -> bool:
    """Whether a file that begins so is in this format, whatever its name."""
    length = int.from_bytes(head[:_LENGTH_BYTES], "little")
    return head[_LENGTH_BYTES:].startswith(b"{") and length <= _LONGEST_HEADER


def _corrupt(reason: str) -> RuntimeError:
    return RuntimeError(f"load: the safetensors file is truncated or corrupt: {reason}")


def _entry(name: str, description: object) -> _Entry:
    match description:
        case {"dtype": str(code), "shape": list(shape), "data_offsets": [int(start), int(end)]} if (
            len(shape) <= 64 and all(type(size) is int and 0 <= size < 2**63 for size in shape)
        ):
            if code not in _DTYPE_NAMES:
                raise RuntimeError(f"load: the safetensors dtype {code:.20} is not supported")
            dtype = constants.DTYPES[_DTYPE_NAMES[code]]
            if end - start == math.prod(shape) * dtype.itemsize:
                return _Entry(start, end, name, dtype, shape)
    raise _corrupt(f"the description of {name:.200} does not hold together")


def _read_entries(file: IO[bytes], size: int) -> list[_Entry]:
    """In the order of their elements, which must follow each other with no gap or overlap."""
    length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
    available = size - _LENGTH_BYTES - length
    if available < 0:
        raise _corrupt(f"its header has {length} bytes")
    try:
        header: dict[str, Any] = json.loads(file.read(length))
    except (ValueError, RecursionError) as error:
        raise _corrupt(f"its header is not JSON ({error})") from error
    header.pop("__metadata__", None)
    entries = sorted(_entry(name, description) for name, description in header.items())
    end = 0
    for entry in entries:
        if entry.start != end or entry.end > available:
            raise _corrupt(f"{entry.name:.200} is not where it should be")
        end = entry.end
    return entries


def read(file: IO[bytes], restorer: Restorer, *, mapped: bool) -> dict[str, Tensor]:
    start = file.tell()
    file.seek(0, io.SEEK_END)
    size = file.tell()
    file.seek(start)
    entries = _read_entries(file, size - start)
    elements = map_private(file.fileno(), size).view()[file.tell() :] if mapped else None
    tensors = {}
    for entry in entries:
        if elements is None:
            storage = UntypedStorage(entry.end - entry.start)
            fill(storage, file, entry.name)
        else:
            storage = UntypedStorage._of(_C._from_buffer(elements[entry.start : entry.end]))
        if sys.byteorder != "little":
            storage.byteswap(entry.dtype)
        row = restorer.restore(storage, "cpu")._as(entry.dtype)._elements()
        tensors[entry.name] = row.view(entry.shape).detach()
    return tensors

"""The format since PyTorch 1.6: a zip file with a pickle and one record for each storage."""

from __future__ import annotations

import struct
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from .. import _C
from .._core.mapped_memory import map_private
from ..storage import TypedStorage, UntypedStorage
from ._budget import check_inflated_contents, check_inflated_size
from ._files import CountingWriter, InflatedPickle
from ._storages import Reference, Restorer, Unpickle, fill, pickle_apart
from ._zip_extent import archive_at_position

SIGNATURE = b"PK\x03\x04"
_ALIGNMENT = 64
# The signature, and the lengths of the name and of the extra fields that follow.
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_EXTRA_HEADER = struct.Struct("<2sH")
_ZIP64_EXTRA_BYTES = 20
# Below the size at which zipfile would choose ZIP64 itself, so the header's size is known.
_ZIP64_FROM = 1 << 30
# The most bytes that one byte of a record can stand for.
_BEST_RATIOS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}


def _write_record(
    archive: zipfile.ZipFile, position: int, name: str, nbytes: int, pieces: Iterable[bytes]
) -> None:
    record = zipfile.ZipInfo(f"archive/{name}")
    is_large = nbytes >= _ZIP64_FROM
    header = _LOCAL_HEADER.size + len(record.filename) + _EXTRA_HEADER.size
    padding = -(position + header + is_large * _ZIP64_EXTRA_BYTES) % _ALIGNMENT
    record.extra = _EXTRA_HEADER.pack(b"FB", padding) + bytes(padding)
    with archive.open(record, "w", force_zip64=is_large) as file:
        for piece in pieces:
            file.write(piece)


def write(obj: object, file: CountingWriter, pickle_module: Any, protocol: int) -> None:
    data, storages = pickle_apart(obj, pickle_module, protocol)
    with zipfile.ZipFile(file, "w") as archive:  # type: ignore[call-overload]
        for name, contents in ("data.pkl", data), ("byteorder", sys.byteorder.encode()):
            _write_record(archive, file.tell(), name, len(contents), [contents])
        for key, saved in storages.items():
            _write_record(archive, file.tell(), f"data/{key}", saved.nbytes, saved.pieces())
        _write_record(archive, file.tell(), "version", 2, [b"3\n"])


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OSError, struct.error) as error:
        raise RuntimeError(f"load: the checkpoint is truncated or corrupt: {error}") from error


def _check_apart(records: list[zipfile.ZipInfo], file_size: int) -> None:
    """Records that overlap would let the same bytes be unpacked any number of times."""
    end = 0
    for record in sorted(records, key=lambda record: record.header_offset):
        if record.header_offset < end:
            raise ValueError(f"{record.filename} overlaps what comes before it")
        end = record.header_offset + _LOCAL_HEADER.size + record.compress_size
        if end > file_size:
            raise ValueError(f"{record.filename} reaches past the end of the file")


def _records_by_name(records: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    """A checkpoint's records are in one folder, of any name."""
    paths = [record.filename.partition("/") for record in records]
    folders = [folder for folder, _, name in paths if name == "data.pkl"]
    if len(folders) > 1:
        raise RuntimeError(f"load: the zip file holds {len(folders)} checkpoints, not one")
    pairs = zip(paths, records, strict=True)
    return {name: record for (folder, _, name), record in pairs if folder in folders}


class _Archive:
    def __init__(self, file: IO[bytes], *, mapped: bool) -> None:
        part = archive_at_position(file)
        self.size, self.end = part.size, part.start + part.size
        self._zip = zipfile.ZipFile(part)
        if all(record.header_offset != 0 for record in self._zip.infolist()):
            raise ValueError("its directory is that of a later zip file")
        _check_apart(self._zip.infolist(), self.size)
        self.records = _records_by_name(self._zip.infolist())
        for record in self.records.values():
            if record.CRC == 0:
                # The writer's checksums were off. zipfile verifies only a record that has one.
                del record.CRC
        self._mapping = map_private(file.fileno(), self.size).view() if mapped else None

    def _find(self, name: str) -> zipfile.ZipInfo:
        if name not in self.records:
            raise RuntimeError(f"load: the zip file has no record {name!r}; is it a checkpoint?")
        record = self.records[name]
        if record.compress_type not in _BEST_RATIOS:
            raise ValueError(f"{name} uses compression method {record.compress_type}")
        if record.file_size > record.compress_size * _BEST_RATIOS[record.compress_type]:
            raise ValueError(f"{name} claims {record.file_size} bytes, more than it holds")
        return record

    def _read(self, name: str, size: int) -> bytes:
        # Without a size, zipfile inflates all that is there before it trims to what is claimed.
        with self._zip.open(self._find(name)) as source:
            return source.read(size)

    def read_pickle(self, *, trusted: bool) -> bytes:
        size = self._find("data.pkl").file_size
        if not trusted:
            check_inflated_size(size, self.size)
        data = self._read("data.pkl", size)
        if not trusted:
            check_inflated_contents(data, self.size)
        return data

    def read_byte_order(self) -> str:
        order = self._read("byteorder", 16).decode() if "byteorder" in self.records else "little"
        if order not in ("little", "big"):
            raise ValueError(f"unknown byte order {order!r}")
        return order

    def read_storage(self, reference: Reference, *, meta: bool) -> UntypedStorage:
        record, nbytes = self._find(f"data/{reference.key}"), reference.nbytes
        if record.file_size != nbytes:
            raise ValueError(f"storage {reference.key} has {record.file_size} bytes, not {nbytes}")
        if meta:
            return UntypedStorage(nbytes, device="meta")
        if self._mapping is None or record.compress_type != zipfile.ZIP_STORED:
            storage = UntypedStorage(nbytes)
            with self._zip.open(record) as source:
                fill(storage, source, reference.key)
            return storage
        signature, *lengths = _LOCAL_HEADER.unpack_from(self._mapping, record.header_offset)
        start = record.header_offset + _LOCAL_HEADER.size + sum(lengths)
        if signature != SIGNATURE or start + nbytes > self.size:
            raise ValueError(f"storage {reference.key} is not where the directory says")
        return UntypedStorage._of(_C._from_buffer(self._mapping[start : start + nbytes]))


def read(
    file: IO[bytes], unpickle: Unpickle, restorer: Restorer, *, mapped: bool, trusted: bool
) -> Any:
    with _reporting_damage():
        archive = _Archive(file, mapped=mapped)
        if "constants.pkl" in archive.records:
            raise RuntimeError("load: this is a TorchScript file, which Rushlight cannot run")
        data, order = archive.read_pickle(trusted=trusted), archive.read_byte_order()
    loaded: dict[str, UntypedStorage] = {}

    def persistent_load(persistent_id: Any) -> TypedStorage:
        reference = Reference.parse(persistent_id)
        if reference.key not in loaded:
            meta = restorer.destination(reference.location) == "meta"
            with _reporting_damage():
                storage = archive.read_storage(reference, meta=meta)
            if order != sys.byteorder and not meta:
                storage.byteswap(reference.dtype)
            loaded[reference.key] = restorer.restore(storage, reference.location)
        return loaded[reference.key]._as(reference.dtype)

    result = unpickle(InflatedPickle(data, archive.size), persistent_load)
    # Where a checkpoint that was appended to this one starts.
    file.seek(archive.end)
    return result

"""The format before PyTorch 1.6: five pickles in a row, then each storage's count and bytes."""

from __future__ import annotations

import io
import pickle
import sys
from collections.abc import Collection
from typing import IO, Any

from ..storage import TypedStorage, UntypedStorage
from ._files import CountingWriter, read_fully
from ._restricted import RestrictedUnpickler
from ._storages import Reference, Restorer, Unpickle, fill, keys_as_text, pickle_apart, with_text

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_VERSION = 1001
_SYSTEM = {
    "protocol_version": _VERSION,
    "little_endian": sys.byteorder == "little",
    "type_sizes": {"short": 2, "int": 4, "long": 4},
}
_COUNT_BYTES = 8


def write(obj: object, file: CountingWriter, pickle_module: Any, protocol: int) -> None:
    data, storages = pickle_apart(obj, pickle_module, protocol, id_suffix=(None,))
    for header in (_MAGIC_NUMBER, _VERSION, _SYSTEM):
        file.write(pickle.dumps(header, protocol))
    file.write(data)
    file.write(pickle.dumps(list(storages), protocol))
    for saved in storages.values():
        file.write(saved.elements.to_bytes(_COUNT_BYTES, "little"))
        for piece in saved.pieces():
            file.write(piece)
    file.flush()


def storage_as_bytes(storage: TypedStorage) -> bytes:
    """A checkpoint of one storage."""
    buffer = io.BytesIO()
    write(storage, CountingWriter(buffer), pickle, 2)
    return buffer.getvalue()


def _read_headers(file: IO[bytes]) -> None:
    try:
        magic = RestrictedUnpickler(file).load()
    except pickle.UnpicklingError as error:
        raise pickle.UnpicklingError(f"load: this is not a PyTorch checkpoint ({error})") from error
    if not isinstance(magic, int) or magic != _MAGIC_NUMBER:
        raise RuntimeError("load: Invalid magic number; this is a pickle but not a checkpoint")
    version = RestrictedUnpickler(file).load()
    if not isinstance(version, int) or version != _VERSION:
        raise RuntimeError(f"load: the checkpoint's format is not version {_VERSION}")
    # Storages are little-endian whatever this says of the machine that wrote them.
    RestrictedUnpickler(file).load()


def _lists_each_once(keys: object, expected: Collection[str]) -> bool:
    if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
        return False
    # Lengths first, or one long key that is repeated would be compared each time.
    return sorted(map(len, keys)) == sorted(map(len, expected)) and set(keys) == set(expected)


def read(file: IO[bytes], unpickle: Unpickle, restorer: Restorer) -> Any:
    start = file.tell()
    file.seek(0, io.SEEK_END)
    unclaimed = file.tell() - start
    file.seek(start)
    _read_headers(file)
    unfilled: dict[str, tuple[Reference, UntypedStorage]] = {}

    def persistent_load(persistent_id: Any) -> TypedStorage | type:
        nonlocal unclaimed
        match with_text(persistent_id):
            case (str("module"), type() as module_class, *_):
                return module_class
        reference = Reference.parse(persistent_id)
        if reference.key not in unfilled:
            unclaimed -= reference.nbytes
            if unclaimed < 0:
                raise RuntimeError(
                    "load: the checkpoint is truncated; its storages exceed its size"
                )
            storage = restorer.restore(UntypedStorage(reference.nbytes), reference.location)
            unfilled[reference.key] = reference, storage
        return unfilled[reference.key][1]._as(reference.dtype)

    result = unpickle(file, persistent_load)
    keys = keys_as_text(RestrictedUnpickler(file).load())
    if not _lists_each_once(keys, unfilled):
        raise RuntimeError("load: the checkpoint is corrupt; its list of storages is wrong")
    for key in keys:
        reference, storage = unfilled[key]
        count = read_fully(file, _COUNT_BYTES)
        if len(count) < _COUNT_BYTES:
            raise RuntimeError(f"load: the checkpoint is truncated before storage {key}")
        nbytes = int.from_bytes(count, "little") * reference.dtype.itemsize
        if not nbytes == reference.nbytes == storage.nbytes():
            raise RuntimeError(f"load: storage {key} has {nbytes} bytes, not {reference.nbytes}")
        fill(UntypedStorage(nbytes) if storage.device.type == "meta" else storage, file, key)
    return result

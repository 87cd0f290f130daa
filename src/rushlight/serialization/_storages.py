"""How a checkpoint's pickle refers to storages, whose bytes are kept outside it."""

from __future__ import annotations

import io
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import IO, Any, NamedTuple

from .._core import constants
from ..storage import _STORAGE_TYPES, TypedStorage, UntypedStorage, _StorageBase
from ._files import PIECE_BYTES
from ._torch_names import with_torch_names

Storage = TypedStorage | UntypedStorage
# Reads one pickle from a file, with this function for its persistent ids.
Unpickle = Callable[[IO[bytes], Callable[[Any], Any]], Any]

# Small enough to stay in the processor's cache for its checksum and its write.
_SNAPSHOT_BYTES = 1 << 18

_DTYPES: dict[object, constants.dtype] = {kind: dtype for dtype, kind in _STORAGE_TYPES.items()}
_DTYPES[UntypedStorage] = constants.DTYPES["uint8"]


def location_tag(storage: Storage) -> str:
    """The name of the storage's device, as a checkpoint records it."""
    return str(storage.device)


def default_restore_location(storage: Any, location: str) -> Any:
    """`storage` on the device that `location` names."""
    if constants.device(location).type not in ("cpu", "meta"):
        raise RuntimeError(
            f"Attempting to deserialize object on the device {location!r}, but Rushlight runs on "
            "the CPU only. Use torch.load with map_location='cpu'"
        )
    return storage.to(device=location)


class Saved(NamedTuple):
    """A storage, and its size when the pickle was written."""

    storage: Storage
    elements: int
    nbytes: int

    def pieces(self) -> Iterator[bytes]:
        """Copies, since another thread may change the memory between a checksum and a write."""
        untyped = self.storage.untyped()
        for start in range(0, self.nbytes, _SNAPSHOT_BYTES):
            yield untyped._snapshot(start, min(start + _SNAPSHOT_BYTES, self.nbytes))


# A class is freed only by the collector, so what one save refers to is kept on its instance.
@lru_cache(maxsize=8)
def _pickler_class(base: type) -> Any:
    class Pickler(base):
        def persistent_id(self, value: Any) -> Any:
            if issubclass(type(value), _StorageBase):
                return self.refer_to(value)
            return None

    return Pickler


def pickle_apart(
    obj: object, pickle_module: Any, protocol: int, id_suffix: tuple[None, ...] = ()
) -> tuple[bytes, dict[str, Saved]]:
    """The pickle of `obj`, and the storages that it refers to by key."""
    keys: dict[int, str] = {}
    storages: dict[str, Saved] = {}

    def refer_to(value: Storage) -> tuple[Any, ...]:
        if protocol == 0:
            raise ValueError("save: pickle_protocol=0 cannot refer to a storage; use 2 or later")
        if isinstance(value, TypedStorage) and value.dtype not in _STORAGE_TYPES:
            raise RuntimeError(f"save: a storage of {value.dtype} must be saved untyped")
        if (location := location_tag(value)) == "meta":
            raise NotImplementedError("save: a meta storage has no data")
        key = keys.setdefault(value._cdata, str(len(keys)))
        if key not in storages:
            nbytes = value.nbytes()
            count, stray = divmod(nbytes, _DTYPES[_kind(value)].itemsize)
            # Bytes that are no whole element would make the record too long to load.
            storages[key] = Saved(value, count, nbytes - stray)
        first = storages[key]
        if _kind(first.storage) is not _kind(value) and value.nbytes():
            raise RuntimeError(
                "save: two values view the same data as different types, "
                f"{_kind(first.storage).__name__} and {_kind(value).__name__}"
            )
        return "storage", _kind(value), key, location, first.elements, *id_suffix

    buffer = io.BytesIO()
    pickler = _pickler_class(pickle_module.Pickler)(buffer, protocol=protocol)
    pickler.refer_to = refer_to
    pickler.dump(obj)
    # With its memo, which is larger than the pickle.
    del pickler
    return with_torch_names(buffer.getvalue()), storages


def _kind(storage: Storage) -> type:
    # PyTorch's reader of the older format does not know UntypedStorage.
    dtype = storage.dtype if isinstance(storage, TypedStorage) else _DTYPES[UntypedStorage]
    return _STORAGE_TYPES[dtype]


def _as_text(value: object) -> object:
    """Python 2 wrote strings that `encoding="bytes"` leaves undecoded."""
    return value.decode("latin1") if type(value) is bytes and len(value) < 100 else value


def with_text(persistent_id: Any) -> Any:
    """A persistent id in which the tag, the key and the location are text."""
    if type(persistent_id) is not tuple or len(persistent_id) > 6:
        return persistent_id
    return tuple(map(_as_text, persistent_id))


def keys_as_text(keys: object) -> Any:
    """The same for the older format's list of keys."""
    return list(map(_as_text, keys)) if type(keys) is list else keys


class Reference(NamedTuple):
    """A storage, as a pickle describes it."""

    key: str
    dtype: constants.dtype
    nbytes: int
    location: str

    @classmethod
    def parse(cls, persistent_id: Any) -> Reference:
        match with_text(persistent_id):
            # The older format adds None.
            case (str("storage"), type() as kind, str(key), str(location), int(count)) | (
                str("storage"),
                type() as kind,
                str(key),
                str(location),
                int(count),
                None,
            ) if kind in _DTYPES and 0 <= count <= sys.maxsize:
                return cls(key, _DTYPES[kind], count * _DTYPES[kind].itemsize, location)
        raise pickle.UnpicklingError("load: the checkpoint refers to a storage in an unknown way")


class Restorer:
    """Puts storages where `map_location` says."""

    def __init__(self, map_location: Any) -> None:
        known = Mapping | str | constants.device | None
        if not isinstance(map_location, known) and not callable(map_location):
            raise TypeError(f"load: cannot use {map_location!r} as a map_location")
        self._map_location = map_location

    def destination(self, location: str) -> str | None:
        """The device for a storage saved on `location`, or None if a function will choose."""
        if callable(self._map_location):
            return None
        if isinstance(self._map_location, Mapping):
            return str(self._map_location.get(location, location))
        return str(self._map_location or location)

    def restore(self, storage: UntypedStorage, location: str) -> UntypedStorage:
        destination = self.destination(location)
        chosen = self._map_location(storage, location) if destination is None else None
        if chosen is None:
            return default_restore_location(storage, destination or location)
        if not isinstance(chosen, Storage):
            raise TypeError(f"load: map_location returned a {type(chosen).__name__}, not a storage")
        return chosen.untyped()


def fill(storage: UntypedStorage, source: IO[bytes], key: str) -> None:
    """Read all of a storage's bytes, a piece at a time so that they are never held twice."""
    remaining = storage._memory()
    while remaining:
        piece = source.read(min(len(remaining), PIECE_BYTES))
        if not piece:
            raise RuntimeError(f"load: storage {key} is truncated by {len(remaining)} bytes")
        remaining[: len(piece)] = piece
        remaining = remaining[len(piece) :]

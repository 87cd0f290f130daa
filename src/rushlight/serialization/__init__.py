"""Checkpoints in PyTorch's formats."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

from .. import _utils
from .._core import constants as _constants
from .._core.constants import _get_layout as _get_layout
from .._loading import callbacks as _callbacks
from . import (
    _files,
    _open_files,
    _replacing,
    _restricted,
    _safetensors_format,
    _storages,
    _stream_format,
    _torch_names,
    _zip_format,
)
from ._allowed import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from ._storages import default_restore_location, location_tag

__all__ = [
    "DEFAULT_PROTOCOL", "add_safe_globals", "clear_safe_globals", "default_restore_location",
    "get_safe_globals", "load", "location_tag", "safe_globals", "save",
]  # fmt: skip

DEFAULT_PROTOCOL = 2
# Enough to tell the formats apart.
_HEAD_BYTES = 9
FileLike = str | os.PathLike | IO[bytes]
MAP_LOCATION = Callable[[Any, str], Any] | _constants.device | str | Mapping[str, str] | None


def save(
    obj: object,
    f: Any,
    pickle_module: Any = pickle,
    pickle_protocol: int = DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write `obj` as a checkpoint that PyTorch can read too. Tensors keep sharing their memory.

    `f` is a path or a binary file, which need not be seekable. A file at a path changes only once
    the new contents are whole on the disk, and keeps its links, owner and permissions.
    """
    write = _zip_format.write if _use_new_zipfile_serialization else _stream_format.write
    if isinstance(f, str | os.PathLike):
        with _replacing.replacing(f) as file:
            write(obj, _files.CountingWriter(file), pickle_module, pickle_protocol)
    elif hasattr(f, "write"):
        write(obj, _files.CountingWriter(f), pickle_module, pickle_protocol)
    else:
        raise AttributeError(f"save: expected a path or a file with 'write', not {f!r}")


@contextmanager
def _opened(f: Any) -> Iterator[IO[bytes]]:
    if isinstance(f, str | os.PathLike):
        with _open_files.open_to_load(f) as file:
            yield file
    elif hasattr(f, "seek") and hasattr(f, "tell"):
        yield f
    else:
        raise AttributeError(f"load: expected a path or a file with 'seek', not a {type(f)}")


def _is_restricted(weights_only: bool | None, pickle_module: Any) -> bool:
    """PyTorch's two variables override the argument, and replace its default."""
    variables = "TORCH_FORCE_WEIGHTS_ONLY_LOAD", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"
    always, not_by_default = (
        os.getenv(name, "").lower() in ("1", "y", "yes", "true") for name in variables
    )
    if always and not_by_default:
        raise RuntimeError("load: only one of {} and {} may be set".format(*variables))
    if weights_only is None:
        weights_only = pickle_module is None and not not_by_default
    return always or weights_only


@contextmanager
def _checking_sparse(is_trusted: bool) -> Iterator[None]:
    """Check the indices of the sparse tensors that a block rebuilds, once it has read them."""
    token = _utils._unchecked_sparse.set(rebuilt := list[Any]())
    try:
        yield
    finally:
        _utils._unchecked_sparse.reset(token)
    if rebuilt:
        _callbacks.check_sparse(rebuilt, is_trusted)


def load(
    f: Any,
    map_location: MAP_LOCATION = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read a checkpoint written by Rushlight or PyTorch, from a path or a seekable binary file.

    Unless `weights_only` is False, the file may name only tensors, plain containers and what
    `add_safe_globals` has allowed; otherwise it can run any code. `map_location` is a device, a
    mapping between device names, or a function of a storage and the name of its saved device.
    With `mmap`, tensors read the file on demand and their checksums are not verified. A file object
    is left at the end of the checkpoint. A safetensors file gives a dict of its tensors.
    """
    weights_only = _is_restricted(weights_only, pickle_module)
    if weights_only and pickle_module is not None:
        raise RuntimeError("load: weights_only=True cannot be combined with a pickle_module")
    if mmap and not isinstance(f, str | os.PathLike):
        raise ValueError("load: mmap=True needs a path, not a file object")
    kind: Any = _restricted.RestrictedUnpickler
    if not weights_only:
        kind = _torch_names.unpickler_with_our_names((pickle_module or pickle).Unpickler)

    def unpickle(file: IO[bytes], load_storage: Callable[[Any], Any]) -> Any:
        source = file if weights_only or hasattr(file, "readline") else _files.PiecewiseReader(file)
        unpickler = kind(source, **{"encoding": "utf-8"} | pickle_load_args)
        unpickler.load_storage = load_storage
        return unpickler.load()

    restorer = _storages.Restorer(map_location)
    with _checking_sparse(is_trusted=not weights_only), _opened(f) as file:
        start = file.tell()
        head = _files.read_fully(file, _HEAD_BYTES)
        file.seek(start)
        if head.startswith(_zip_format.SIGNATURE):
            return _zip_format.read(
                file, unpickle, restorer, mapped=bool(mmap), trusted=not weights_only
            )
        if _safetensors_format.is_start_of_one(head):
            return _safetensors_format.read(file, restorer, mapped=bool(mmap))
        if mmap:
            raise RuntimeError("load: mmap=True needs a checkpoint in the zip format")
        return _stream_format.read(file, unpickle, restorer)

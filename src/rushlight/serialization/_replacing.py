"""Gives a path new contents so that a failure, at any moment, loses nothing.

They go to a draft, which is renamed over the file. Where that would change more than the contents,
the draft is copied into the file, and is kept until the copy is on the disk.
"""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import stat
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from .._core.mapped_memory import detach_mappings
from ._drafts import new_draft
from ._files import PIECE_BYTES
from ._open_files import is_held_open, is_mapped

PathLike = str | os.PathLike[str]

# Why a folder may refuse a new file or a rename, while the file in it can still be written.
_REFUSALS = {errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EXDEV}
# Keeps threads apart, which a lock on a file does not. By process, and by the inode's last bits.
_writers: dict[tuple[int, int], threading.RLock] = {}


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    """A new name survives a power cut only after this."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except PermissionError:
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


def _status(path: PathLike) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


@contextmanager
def _sole_writer(path: PathLike) -> Iterator[int]:
    """A descriptor of the file, once no other save is writing into it."""
    key = os.getpid(), os.stat(path).st_ino % 64
    with _writers.setdefault(key, threading.RLock()):
        descriptor = os.open(path, os.O_WRONLY)
        try:
            # Unlike `flock`, this cannot wait for a lock that the caller holds.
            with suppress(OSError):
                fcntl.lockf(descriptor, fcntl.LOCK_EX)
            yield descriptor
        finally:
            os.close(descriptor)


@contextmanager
def _writing_from(descriptor: int, start: int) -> Iterator[IO[bytes]]:
    with open(descriptor, "wb", closefd=False) as file:
        file.seek(start)
        yield file
        _sync(file)


@contextmanager
def _appending(descriptor: int) -> Iterator[IO[bytes]]:
    """What the block writes is taken back if it fails."""
    size = os.fstat(descriptor).st_size
    try:
        with _writing_from(descriptor, size) as file:
            yield file
    except BaseException:
        os.ftruncate(descriptor, size)
        raise


def _attributes(file: Path | int) -> dict[str, bytes]:
    """The extended attributes, among which is the access control list."""
    try:
        return {name: os.getxattr(file, name) for name in os.listxattr(file)}
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return {}
        raise


def _take_metadata(draft: int, target: Path, wanted: os.stat_result) -> None:
    found = os.fstat(draft)
    if (found.st_uid, found.st_gid) != (wanted.st_uid, wanted.st_gid):
        os.fchown(draft, wanted.st_uid, wanted.st_gid)
    inherited, attributes = _attributes(draft), _attributes(target)
    for name in inherited.keys() - attributes.keys():
        os.removexattr(draft, name)
    for name, value in attributes.items() - inherited.items():
        os.setxattr(draft, name, value)
    if os.fstat(draft).st_mode != wanted.st_mode:
        os.fchmod(draft, stat.S_IMODE(wanted.st_mode))


def _rename_can_serve(path: PathLike, target: Path, old: os.stat_result) -> bool:
    """Whether every way that the program has to the old file would lead to the new one."""
    names_a_descriptor = Path(path).parent.resolve().is_relative_to("/proc")
    # A count of 0 may only mean that another save has just renamed its draft.
    if old.st_nlink > 1 or names_a_descriptor or not target.exists():
        return False
    if not is_held_open(old):
        return True
    detach_mappings(old)
    # Then the handle is that of another library's mapping, whose values must not change.
    return is_mapped(target)


def _rename(draft: IO[bytes], path: PathLike, target: Path, old: os.stat_result | None) -> bool:
    """Put the draft in the file's place, if nothing but the contents would change."""
    if old is not None:
        if not _rename_can_serve(path, target, old):
            return False
        try:
            _take_metadata(draft.fileno(), target, old)
        except OSError:
            return False
    _sync(draft)
    try:
        os.replace(draft.name, target)
    except OSError as error:
        if old is None or error.errno not in _REFUSALS:
            raise
        return False
    _sync_folder(target.parent)
    return True


def _recovery_path(folder: Path, target: Path) -> Path:
    """The same for each save of one file, so that interrupted ones do not pile up."""
    digest = zlib.crc32(b"%d %b" % (os.geteuid(), os.fsencode(target)))
    return folder / f"{target.name[:50]}.{digest:08x}.recovered"


def _overwrite(draft: IO[bytes], path: PathLike, recovery: Path) -> None:
    _sync(draft)
    with _sole_writer(path) as descriptor:
        old, size = os.fstat(descriptor), os.fstat(draft.fileno()).st_size
        detach_mappings(old)
        os.replace(draft.name, recovery)
        try:
            _sync_folder(recovery.parent)
            # Growing comes first, so that a full disk leaves the old contents whole too.
            draft.seek(old.st_size)
            with _appending(descriptor) as file:
                shutil.copyfileobj(draft, file, PIECE_BYTES)
            draft.seek(0)
            with _writing_from(descriptor, 0) as file:
                while remaining := min(old.st_size, size) - file.tell():
                    file.write(draft.read(min(remaining, PIECE_BYTES)))
                file.truncate(size)
        except BaseException as error:
            advice = f"{os.fspath(path)} may be damaged; its new contents are whole in {recovery}"
            if isinstance(error, OSError) and error.errno:
                raise OSError(error.errno, f"{error.strerror}. {advice}") from error
            error.add_note(advice)
            raise
        recovery.unlink(missing_ok=True)


def _draft_for(path: PathLike, target: Path, old: os.stat_result | None) -> IO[bytes]:
    try:
        # Private until it has the old file's permissions.
        return new_draft(target.parent, 0o666 if old is None else 0o600)
    except OSError as error:
        if old is None or error.errno not in {errno.ENOENT, *_REFUSALS}:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    return new_draft(Path(tempfile.gettempdir()), 0o600)


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file whose contents `path` has if the block succeeds."""
    path = os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path
    old, target = _status(path), Path(path).resolve()
    if old is None and not target.parent.is_dir():
        raise RuntimeError(f"save: Parent directory {target.parent} does not exist")
    if old is not None and not stat.S_ISREG(old.st_mode):
        # A pipe or a device has no contents to protect, and must stay what it is.
        with open(path, "wb") as file:
            yield file
        return
    if old is not None and not os.access(path, os.W_OK, effective_ids=True):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    if old is not None and old.st_size == 0:
        # Nothing to protect, and most likely a temporary file that somebody has open.
        with _sole_writer(path) as descriptor:
            if os.fstat(descriptor).st_size == 0:
                with _appending(descriptor) as file:
                    yield file
                return
    with _draft_for(path, target, old) as draft:
        folder = Path(draft.name).parent
        try:
            yield draft
            draft.flush()
            if folder == target.parent and _rename(draft, path, target, _status(path)):
                # What an interrupted overwrite left is now out of date.
                with suppress(OSError):
                    _recovery_path(folder, target).unlink()
            else:
                _overwrite(draft, path, _recovery_path(folder, target))
        finally:
            Path(draft.name).unlink(missing_ok=True)

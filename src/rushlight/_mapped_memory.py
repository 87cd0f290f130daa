"""Files as memory."""

from __future__ import annotations

import mmap
import os
import weakref


class SharedMapping(mmap.mmap):
    """A writable mapping that keeps its descriptor, so that it can be sent to another process."""

    descriptor: int

    def __new__(cls, descriptor: int, nbytes: int) -> SharedMapping:
        self = super().__new__(cls, descriptor, nbytes)
        self.descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        return self


# By device, inode and size: memory that comes back to a process is mapped there only once.
_mappings: weakref.WeakValueDictionary[tuple[int, int, int], SharedMapping] = (
    weakref.WeakValueDictionary()
)


def map_shared(descriptor: int, nbytes: int) -> SharedMapping:
    """Map the start of an open file, which the caller may then close."""
    status = os.fstat(descriptor)
    identity = status.st_dev, status.st_ino, nbytes
    mapping = _mappings.get(identity)
    if mapping is None:
        mapping = _mappings[identity] = SharedMapping(descriptor, nbytes)
    return mapping


def map_file(
    filename: str | os.PathLike[str], nbytes: int, *, shared: bool
) -> mmap.mmap | bytearray:
    """The first `nbytes` of a file. A `shared` file is created or extended as needed."""
    if nbytes < 0:
        raise RuntimeError(f"from_file: cannot map {nbytes} bytes")
    try:
        descriptor = os.open(filename, os.O_RDWR | os.O_CREAT if shared else os.O_RDONLY, 0o666)
    except OSError as error:
        raise RuntimeError(f"from_file: unable to open {filename}: {error.strerror}") from error
    try:
        size = os.fstat(descriptor).st_size
        if size < nbytes and not shared:
            raise RuntimeError(f"from_file: {filename} has {size} bytes, fewer than {nbytes}")
        if size < nbytes:
            os.ftruncate(descriptor, nbytes)
        if nbytes == 0:
            return bytearray()
        if shared:
            return map_shared(descriptor, nbytes)
        return mmap.mmap(descriptor, nbytes, access=mmap.ACCESS_COPY)
    finally:
        os.close(descriptor)

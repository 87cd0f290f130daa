"""Files as memory."""

from __future__ import annotations

import mmap
import os
import resource
import weakref

from .. import _C

# A file's device and inode.
Identity = tuple[int, int]


def identity_of(status: os.stat_result) -> Identity:
    """What tells a file from every other, under any of its names."""
    return status.st_dev, status.st_ino


class Mapping(_C._FileMapping):
    """The start of a file as a writable buffer. It needs no open descriptor."""

    # None once the memory has been detached from the file.
    identity: Identity | None
    # How another process can reach a shared mapping: by one or the other.
    path: str | None = None
    descriptor: int | None = None
    # Whether the file at `path` exists only to hold this memory.
    is_temporary = False

    def view(self) -> memoryview:
        """The bytes, which keep the mapping alive."""
        return memoryview(self)  # type: ignore[arg-type]


_mappings: weakref.WeakValueDictionary[int, Mapping] = weakref.WeakValueDictionary()
# Memory that comes back to a process is mapped there only once.
_shared: weakref.WeakValueDictionary[tuple[Identity | None, int], Mapping] = (
    weakref.WeakValueDictionary()
)


def _map(descriptor: int, nbytes: int, flags: int) -> Mapping:
    mapping = Mapping(descriptor, nbytes, flags)
    mapping.identity = identity_of(os.fstat(descriptor))
    _mappings[id(mapping)] = mapping
    return mapping


def map_private(descriptor: int, nbytes: int) -> Mapping:
    """Map the start of an open file. Writes do not reach it."""
    return _map(descriptor, nbytes, mmap.MAP_PRIVATE)


def map_shared(descriptor: int, nbytes: int) -> Mapping:
    """Map the start of an open file, or find the mapping that this process has of it."""
    key = identity_of(os.fstat(descriptor)), nbytes
    mapping = _shared.get(key)
    if mapping is None or mapping.identity is None:
        mapping = _shared[key] = _map(descriptor, nbytes, mmap.MAP_SHARED)
    return mapping


def detach_mappings(status: os.stat_result) -> None:
    """Let this process's mappings of a file keep their contents, whatever then happens to it."""
    for reference in _mappings.valuerefs():
        mapping = reference()
        if mapping is not None and mapping.identity == identity_of(status):
            mapping._detach(status.st_size)
            mapping.identity = None


def anonymous_file(nbytes: int) -> int:
    """The descriptor of new memory, which lasts until no process maps it or has it open."""
    # Containers give /dev/shm little room, but a Python built for an old glibc, as conda's is,
    # has no memfd_create.
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("rushlight")
    else:
        descriptor = os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600)
    try:
        # Now, so that a lack of space raises, and is no signal at the first write.
        os.posix_fallocate(descriptor, 0, nbytes)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def map_file(filename: str | os.PathLike[str], nbytes: int, *, shared: bool) -> Mapping | bytearray:
    """The first `nbytes` of a file. A `shared` file is created or extended as needed."""
    if nbytes < 0:
        raise RuntimeError(f"from_file: cannot map {nbytes} bytes")
    try:
        descriptor = os.open(filename, os.O_RDWR | os.O_CREAT if shared else os.O_RDONLY, 0o600)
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
        if not shared:
            return map_private(descriptor, nbytes)
        mapping = map_shared(descriptor, nbytes)
        mapping.path = os.path.realpath(filename)
        if os.fstat(descriptor).st_nlink == 0:
            # Reached through /proc/self/fd, which means nothing to another process.
            hold_descriptor(mapping, descriptor)
        return mapping
    finally:
        os.close(descriptor)


_held: set[int] = set()


def _release(descriptor: int) -> None:
    _held.discard(descriptor)
    os.close(descriptor)


def hold_descriptor(mapping: Mapping, descriptor: int) -> None:
    """Keep a copy of the descriptor for as long as the mapping, which has no name to go by."""
    if mapping.descriptor is not None:
        return
    mapping.descriptor = os.dup(descriptor)
    _held.add(mapping.descriptor)
    weakref.finalize(mapping, _release, mapping.descriptor).atexit = False
    # The usual soft limit of 1,024 is fewer than the tensors that one `Pool.map` may send.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # Each may also be in transit. A number alone says little, since low ones are used again.
    if soft < min(hard, max(2 * mapping.descriptor, 4 * len(_held))):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(2 * soft, hard), hard))

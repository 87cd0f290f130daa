"""Shared memory as files in /dev/shm, which need no descriptor and can outlast their sender."""

from __future__ import annotations

import fcntl
import hashlib
import multiprocessing
import multiprocessing.spawn
import os
import subprocess
import sys
import weakref
from contextlib import suppress

from .._core.mapped_memory import Mapping, map_shared
from . import _janitor

_ROOT = "/dev/shm"


def has_room_for(nbytes: int) -> bool:
    """Whether this would leave half of /dev/shm to the locks and queues that also live there."""
    # A frozen program has no interpreter to run the janitor.
    if getattr(sys, "frozen", False) or not os.access(_ROOT, os.W_OK):
        return False
    space = os.statvfs(_ROOT)
    return 2 * (space.f_bavail * space.f_frsize - nbytes) > space.f_blocks * space.f_frsize


def _folder() -> str:
    """A private folder, which a process shares with its children and which lasts as long as it."""
    current = multiprocessing.current_process()
    owner = (multiprocessing.parent_process() or current).pid
    # Containers may share /dev/shm and repeat each other's process ids.
    family = hashlib.blake2s(current.authkey, digest_size=4).hexdigest()
    folder = f"{_ROOT}/rushlight-{owner}-{family}"
    if not os.path.exists(folder):
        python, nowhere = multiprocessing.spawn.get_executable(), subprocess.DEVNULL
        subprocess.run(
            [python, "-I", "-S", _janitor.__file__, folder, str(owner)],
            stdin=nowhere,
            stdout=nowhere,
            stderr=nowhere,
            cwd="/",
            start_new_session=True,
        )
    if os.lstat(folder).st_uid != os.geteuid():
        raise PermissionError(f"{folder} belongs to another user")
    return folder


def _adopt(descriptor: int, nbytes: int, path: str) -> Mapping:
    """The lock on `descriptor` lasts as long as the mapping, in this process and in its forks."""
    mapping = map_shared(descriptor, nbytes)
    if not mapping.is_temporary:
        mapping.path, mapping.is_temporary = path, True
        weakref.finalize(mapping, _janitor.remove_if_unused, path).atexit = False
    return mapping


def create(nbytes: int) -> Mapping:
    """New shared memory."""
    while True:
        path = f"{_folder()}/{os.urandom(8).hex()}"
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            # The janitor may have come before the lock.
            if os.fstat(descriptor).st_nlink:
                os.posix_fallocate(descriptor, 0, nbytes)
                return _adopt(descriptor, nbytes, path)
        finally:
            os.close(descriptor)


def issue_ticket(path: str, *, expires: bool) -> str:
    """A name that keeps the file until it is redeemed, or if it `expires`, soon after our end."""
    ticket = f"{path}.{os.urandom(8).hex()}" + (f".from-{os.getpid()}" if expires else "")
    os.link(path, ticket)
    return ticket


def redeem(ticket: str, nbytes: int) -> Mapping:
    """Map the memory that a ticket stands for."""
    descriptor = os.open(ticket, os.O_RDWR)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        with suppress(FileNotFoundError):
            os.unlink(ticket)
        return _adopt(descriptor, nbytes, ticket.partition(".")[0])
    finally:
        os.close(descriptor)

"""Removes the files of shared memory that nobody uses any more, however their users ended.

A process that maps a file holds a shared lock on it, and a message that is on its way is a second
link to it. Run as a script, with a folder and the id of the process that the folder belongs to.
"""

import fcntl
import os
import sys
import time

# How long a message that is named `*.from-PID` outlasts that process.
SECONDS_AFTER_SENDER = 60
_SECONDS_BETWEEN_CHECKS = 0.1
_SECONDS_BETWEEN_SWEEPS = 1.0


def remove_if_unused(path: str, *, despite_messages: bool = False) -> None:
    """Remove the file, unless a process maps it or a message refers to it."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if despite_messages or os.fstat(descriptor).st_nlink == 1:
            os.unlink(path)
    except (BlockingIOError, FileNotFoundError):
        pass
    finally:
        # Closing would not release the lock if another thread has just forked.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def sweep(folder: str, deadlines: dict[str, float], now: float) -> dict[str, float]:
    """Remove what is unused or overdue. Returns the deadlines of messages with no sender."""
    remaining = {}
    for name in os.listdir(folder):
        path, sender = os.path.join(folder, name), name.partition(".from-")[2]
        if not sender or _is_running(int(sender)):
            remove_if_unused(path)
        elif (deadline := deadlines.get(name, now + SECONDS_AFTER_SENDER)) > now:
            remaining[name] = deadline
        else:
            remove_if_unused(path, despite_messages=True)
    return remaining


def _tend(folder: str, owner: int) -> None:
    deadlines: dict[str, float] = {}
    next_sweep = 0.0
    while _is_running(owner):
        if (now := time.monotonic()) > next_sweep:
            deadlines = sweep(folder, deadlines, now)
            # A full folder is swept less often, so as to take little of a processor.
            next_sweep = now + _SECONDS_BETWEEN_SWEEPS + 50 * (time.monotonic() - now)
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    while True:
        for name in os.listdir(folder):
            remove_if_unused(os.path.join(folder, name), despite_messages=True)
        try:
            return os.rmdir(folder)
        except OSError:
            time.sleep(_SECONDS_BETWEEN_SWEEPS)


if __name__ == "__main__":
    # Only the janitor that makes the folder stays. The caller waits for this process, not its fork.
    os.mkdir(sys.argv[1], 0o700)
    if os.fork() == 0:
        _tend(sys.argv[1], int(sys.argv[2]))

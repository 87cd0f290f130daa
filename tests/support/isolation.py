"""Runs a test in a fresh interpreter, where a crash or a hang is only a failure."""

import ctypes
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

# "address" or "thread" when the core was built with that sanitizer.
SANITIZER = os.environ.get("RUSHLIGHT_SANITIZER")
# valgrind cannot run a sanitized program.
CAN_COUNT_INSTRUCTIONS = shutil.which("valgrind") is not None and not SANITIZER
SLOWDOWN = 10 if SANITIZER else 1
RUN = """
import runpy, sys
sys.path.insert(0, sys.argv[1])
kept = runpy.run_path(sys.argv[2])[sys.argv[3]].body()
"""
# What a sanitizer says as it returns null for a request past its cap.
REFUSED_ALLOCATION = re.compile(r"==\d+==WARNING: \w+Sanitizer failed to allocate \w+ bytes\n")


def capped_environment():
    """This process's, with the cap on one allocation that a sanitizer reads at start-up."""
    cap = "max_allocation_size_mb=512:allocator_may_return_null=1:"
    name = {"address": "ASAN_OPTIONS", "thread": "TSAN_OPTIONS"}.get(SANITIZER)
    if name is None or os.environ.get(name, "").startswith(cap):
        return dict(os.environ)
    return os.environ | {name: cap + os.environ.get(name, "")}


def isolated(body):
    """The process must end with status 0 and a silent stderr. What `body` returns lives to exit."""

    def test():
        where = [str(Path(__file__).parents[1]), body.__code__.co_filename, body.__name__]
        done = subprocess.run(
            [sys.executable, "-X", "faulthandler", "-c", RUN, *where],
            env=capped_environment() | {"PYTHONMALLOC": "malloc" if SANITIZER else "debug"},
            capture_output=True,
            text=True,
            timeout=120 * SLOWDOWN,
        )
        assert (done.returncode, REFUSED_ALLOCATION.sub("", done.stderr)) == (0, ""), done.stderr

    test.body = body
    return test


def _memory(field):
    return int(Path("/proc/self/statm").read_text().split()[field]) * resource.getpagesize()


def used_bytes():
    """Resident memory, or what is allocated under a sanitizer, which holds on to freed memory."""
    if not SANITIZER:
        return _memory(1)
    count = ctypes.CDLL(None)["__sanitizer_get_current_allocated_bytes"]
    count.restype = ctypes.c_size_t
    return count()


@contextmanager
def memory_cap(spare_bytes):
    """A sanitizer cannot run under the cap. That of `capped_environment` stands in."""
    if SANITIZER or sys.platform != "linux":
        yield
        return
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (_memory(0) + spare_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


@contextmanager
def time_cap(seconds):
    """Kills the process after this much CPU time, which a busy machine does not use up."""
    signal.setitimer(signal.ITIMER_PROF, seconds * SLOWDOWN)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)

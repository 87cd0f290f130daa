"""Runs a test in a fresh interpreter, where a crash or a hang is only a failure."""

import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

# "address" or "thread" when the core was built with that sanitizer.
SANITIZER = os.environ.get("RUSHLIGHT_SANITIZER")
RUN = """
import runpy, sys
sys.path.insert(0, sys.argv[1])
kept = runpy.run_path(sys.argv[2])[sys.argv[3]].body()
"""


def isolated(body):
    """The process must end with status 0 and a silent stderr. What `body` returns lives to exit."""

    def test():
        where = [str(Path(__file__).parents[1]), body.__code__.co_filename, body.__name__]
        done = subprocess.run(
            [sys.executable, "-X", "faulthandler", "-c", RUN, *where],
            env=os.environ | {"PYTHONMALLOC": "debug"},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stderr

    test.body = body
    return test


def _memory(field):
    return int(Path("/proc/self/statm").read_text().split()[field]) * resource.getpagesize()


def resident_bytes():
    return _memory(1)


@contextmanager
def memory_cap(spare_bytes):
    """A sanitizer cannot run under the cap. Its own max_allocation_size_mb stands in."""
    if SANITIZER or sys.platform != "linux":
        yield
        return
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (_memory(0) + spare_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)

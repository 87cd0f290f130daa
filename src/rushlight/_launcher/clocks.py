"""Runs a program while recording what the clocks tell it, or while telling it the same again.

    python clocks.py (record | replay) FILE (script.py | -m module | -c code) [arguments]

This is a script, which imports nothing of the package, since it also serves runs on PyTorch.
"""

from __future__ import annotations

import atexit
import functools
import math
import os
import pickle
import runpy
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

_CLOCKS = "time", "monotonic", "perf_counter", "process_time", "thread_time"
# Their timeouts must be real, and what they print is not the program's doing.
_LEFT_ALONE = sys.stdlib_module_names - {"timeit"} | {"torch", "rushlight"}

# A clock's name, and the file and line that read it.
Site = tuple[str, str, int]


class _Clock:
    """An object, because a function that is kept in a class would become a method."""

    def __init__(self, real: Callable[[], float], tell: Callable[[Site, float], float]) -> None:
        functools.update_wrapper(self, real)
        self._real, self._tell = real, tell

    def __reduce__(self) -> str:
        return self._real.__name__

    def __call__(self) -> float:
        caller, now = sys._getframe().f_back, self._real()
        if not caller or str(caller.f_globals.get("__name__")).partition(".")[0] in _LEFT_ALONE:
            return now
        return self._tell((self._real.__name__, caller.f_code.co_filename, caller.f_lineno), now)


def _recorder(path: Path) -> Callable[[Site, float], float]:
    readings: defaultdict[Site, list[float]] = defaultdict(list)

    @atexit.register
    def save() -> None:
        if readings:
            path.write_bytes(pickle.dumps(readings.copy()))

    def tell(site: Site, now: float) -> float:
        readings[site].append(now)
        return now

    return tell


def _replayer(path: Path) -> Callable[[Site, float], float]:
    readings: dict[Site, Iterator[float]] = {
        site: iter(values) for site, values in pickle.loads(path.read_bytes()).items()
    }
    delays: dict[str, int] = {}
    leads: dict[str, float] = {}

    def tell(site: Site, now: float) -> float:
        clock = site[0]
        recorded = next(readings.get(site, iter(())), None)
        if recorded is None:
            return now + leads.get(clock, 0)
        # Intervals repeat but dates do not, or a folder named for the time would be overwritten.
        told = recorded + delays.setdefault(clock, math.ceil(now - recorded))
        leads[clock] = told - now
        return told

    return tell


def main(mode: str, path: str, *program: str) -> None:
    launcher = runpy.run_path(str(Path(__file__).with_name("run.py")))
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd()
    tell = {"record": _recorder, "replay": _replayer}[mode](Path(path))
    for name in (clock + unit for clock in _CLOCKS for unit in ("", "_ns")):
        setattr(time, name, _Clock(getattr(time, name), tell))
    launcher["run_as_main"](list(program))


if __name__ == "__main__":
    main(*sys.argv[1:])

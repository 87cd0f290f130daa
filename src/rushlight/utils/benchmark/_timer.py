"""The Timer."""

from __future__ import annotations

import contextlib
import enum
import functools
import textwrap
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import ModuleType
from typing import Any

import rushlight

from ..._compat.absent import only_raises
from ._callgrind import CopyIfCallgrind, count_instructions, parse_profile, require_valgrind
from ._counts import CallgrindStats
from ._cpp_loops import compile_loops
from ._jobs import Job
from ._measurement import Measurement, TaskSpec

timer = time.perf_counter
# A block is long enough once reading the clock is a negligible part of it.
_BLOCK_SECONDS = 1e-3

Callback = Callable[[int, float], object]


class Language(enum.Enum):
    """What a statement is written in."""

    PYTHON = 0
    CPP = 1


_LANGUAGES = {
    "py": Language.PYTHON,
    "python": Language.PYTHON,
    "cpp": Language.CPP,
    "c++": Language.CPP,
}


@contextlib.contextmanager
def set_torch_threads(n: int) -> Iterator[None]:
    """Use `n` threads inside the block."""
    previous = rushlight.get_num_threads()
    rushlight.set_num_threads(n)
    try:
        yield
    finally:
        rushlight.set_num_threads(previous)


def _tidy(source: str) -> str:
    return textwrap.dedent(source).strip("\n").rstrip()


class Timer:
    """Measures a statement in Python or C++, in time or in instructions.

    `setup` runs before each block of runs. `global_setup` is C++ at file scope. `label`,
    `sub_label`, `description` and `env` place the results in a `Compare` table.
    """

    def __init__(
        self,
        stmt: str = "pass",
        setup: str = "pass",
        global_setup: str = "",
        timer: Callable[[], float] = timer,
        globals: dict[str, Any] | None = None,
        label: str | None = None,
        sub_label: str | None = None,
        description: str | None = None,
        env: str | None = None,
        num_threads: int = 1,
        language: Language | str = Language.PYTHON,
    ) -> None:
        if not isinstance(stmt, str):
            raise ValueError(f"stmt must be a string, not {type(stmt).__name__}")
        if not isinstance(language, Language) and language not in _LANGUAGES:
            raise ValueError(f"language must be 'python' or 'cpp', not {language!r}")
        self._is_cpp = (
            language if isinstance(language, Language) else _LANGUAGES[language]
        ) is Language.CPP
        if self._is_cpp:
            if globals or timer is not time.perf_counter:
                raise ValueError("a C++ statement takes neither globals nor a timer")
            stmt, setup = ("" if source == "pass" else source for source in (stmt, setup))
        elif global_setup:
            raise ValueError("global_setup is for C++; put Python in setup")
        self._globals = dict(globals or {})
        self._clock = timer
        self._task_spec = TaskSpec(
            _tidy(stmt),
            _tidy(setup),
            _tidy(global_setup),
            label,
            sub_label,
            description,
            env,
            num_threads,
        )

    @functools.cached_property
    def _library(self) -> ModuleType:
        return compile_loops([self._task_spec])

    @functools.cached_property
    def _time_block(self) -> Callable[[int], float]:
        if self._is_cpp:
            return lambda number: self._library.loop_0(number, False)
        names = {
            k: v.value if isinstance(v, CopyIfCallgrind) else v for k, v in self._globals.items()
        }
        task = self._task_spec
        return timeit.Timer(task.stmt, task.setup, self._clock, {"torch": rushlight} | names).timeit

    def timeit(self, number: int = 1_000_000) -> Measurement:
        """One block of `number` runs, after a short warm-up."""
        if number < 1:
            raise ValueError(f"number must be at least 1, not {number}")
        with set_torch_threads(self._task_spec.num_threads):
            self._time_block(max(number // 100, 2))
            return Measurement(number, [self._time_block(number)], self._task_spec)

    @only_raises
    def autorange(self, callback: Callback | None = None) -> None:
        """Raises, as in PyTorch."""
        raise NotImplementedError("use Timer.blocked_autorange")

    def _measure(
        self, is_enough: Callable[[Measurement, float], bool], callback: Callback | None
    ) -> Measurement:
        with set_torch_threads(self._task_spec.num_threads):
            self._time_block(1)
            number = 1
            # The bound ends the search for a statement that the compiler has removed.
            while number < 10**9 and self._time_block(number) < _BLOCK_SECONDS:
                number *= 10
            measurement, start = Measurement(number, [], self._task_spec), time.perf_counter()
            while True:
                measurement.raw_times.append(self._time_block(number))
                if callback is not None:
                    callback(number, measurement.raw_times[-1])
                if is_enough(measurement, time.perf_counter() - start):
                    return measurement

    def blocked_autorange(
        self, callback: Callback | None = None, min_run_time: float = 0.2
    ) -> Measurement:
        """Blocks of runs, until `min_run_time` seconds have passed."""
        return self._measure(lambda _, spent: spent >= min_run_time, callback)

    def adaptive_autorange(
        self,
        threshold: float = 0.1,
        *,
        min_run_time: float = 0.01,
        max_run_time: float = 10.0,
        callback: Callback | None = None,
    ) -> Measurement:
        """Blocks of runs, until the interquartile range is below `threshold` of the median."""

        def is_enough(measurement: Measurement, spent: float) -> bool:
            steady = len(measurement.raw_times) >= 4 and measurement.meets_confidence(threshold)
            return spent >= max_run_time or (steady and spent >= min_run_time)

        return self._measure(is_enough, callback)

    def _job(self, number: int) -> Job:
        task = self._task_spec
        if self._is_cpp:
            return Job("loop_0", "", number, task.num_threads, self._library.__file__)
        job = Job(task.stmt, task.setup, number, task.num_threads)
        for name, value in self._globals.items():
            if isinstance(value, ModuleType):
                job.modules[name] = value.__name__
            elif isinstance(value, CopyIfCallgrind):
                job.add_value(name, value.value, value.setup)
            elif name != "__builtins__":
                job.add_value(name, value, None)
        return job

    def collect_callgrind(
        self,
        number: int = 100,
        *,
        repeats: int | None = None,
        collect_baseline: bool = True,
        retain_out_file: bool = False,
    ) -> Any:
        """The instructions of `number` runs, as CallgrindStats, or a tuple of `repeats` of them.

        The statement runs in another process, under valgrind, so the globals are pickled.
        """
        if number < 1 or (repeats is not None and repeats < 1):
            raise ValueError(f"number and repeats must be at least 1, not {number} and {repeats}")
        require_valgrind()
        # A C++ loop's own few instructions cannot be told apart from the statement's.
        with_baseline = collect_baseline and not self._is_cpp
        job = self._job(number)
        profiles = count_instructions(
            [job] * (repeats or 1) + [replace(job, stmt="pass")] * with_baseline
        )
        baseline = profiles.pop() if with_baseline else parse_profile("")
        results = tuple(
            CallgrindStats(
                self._task_spec,
                number,
                any(".c:" in row.function for row in profile.exclusive),
                baseline.inclusive,
                baseline.exclusive,
                profile.inclusive,
                profile.exclusive,
                profile.text if retain_out_file else None,
            )
            for profile in profiles
        )
        return results[0] if repeats is None else results

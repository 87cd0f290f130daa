"""The cases, and each way of measuring them."""

from __future__ import annotations

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from timeit import Timer

import rushlight

from .._loading.alias import ENVIRONMENT_VARIABLE
from ..utils.benchmark import TaskSpec
from ..utils.benchmark._callgrind import count_instructions
from ..utils.benchmark._cpp_loops import compile_loops
from ..utils.benchmark._jobs import Job, command_for

_PAIR = "a = torch.ones(1); b = torch.ones(1)"
_CPP_PAIR = "auto a = torch::ones({1}), b = torch::ones({1});"
PYTHON = {
    "empty": TaskSpec("torch.empty(0)", "pass"),
    "add in place": TaskSpec("a.add_(b)", _PAIR),
    "add": TaskSpec("a + b", _PAIR),
    "add Scalar": TaskSpec("a.add(3, alpha=1)", _PAIR),
    "add strided": TaskSpec("a + a", "a = torch.rand((10000, 2))[::2]"),
}
CPP = {
    "empty": TaskSpec("torch::empty({0});", ""),
    "add in place": TaskSpec("a.add_(b);", _CPP_PAIR),
    "add": TaskSpec("a + b;", _CPP_PAIR),
    "add Scalar": TaskSpec("a.add(c, d);", _CPP_PAIR + "torch::Scalar c = 3, d = 1;"),
    "add strided": TaskSpec(
        "a + a;", "auto a = torch::slice(torch::rand({10000, 2}), 0, 0, 10000, 2);"
    ),
}
EVENTS = ["cycles", "instructions", "branches", "branch-misses"]
# The count, its unit, the event, its time on a counter, and that as a percentage of the run.
_COUNTER_ROW = re.compile(r"^(\d+);[^;]*;(?:\w+/)?([\w-]+)[^;]*;\d+;([\d.]+)", re.MULTILINE)
BLOCKS, BLOCK_SECONDS = 30, 0.01

# Runs beside this file's cases in a process that has the other library and not this one.
_PEER = """
import importlib, json, sys, timeit
torch = importlib.import_module(sys.argv[1])
if torch.__spec__.name == "rushlight":
    sys.exit(f"{sys.argv[1]} is Rushlight in this environment")
torch.set_num_threads(1)
def blocks(stmt, setup, count, seconds):
    timer = timeit.Timer(stmt, setup, globals={"torch": torch})
    number = max(1, int(seconds * 200 / min(timer.repeat(3, 200))))
    return [time / number for time in timer.repeat(count, number)]
print(json.dumps([blocks(*case) for case in json.loads(sys.argv[2])]))
"""

Figures = dict[str, float]


def summarise(seconds: list[float]) -> Figures:
    """The statistics of these times, in nanoseconds."""
    times = [time * 1e9 for time in seconds]
    mean, stddev = statistics.fmean(times), statistics.stdev(times)
    return {
        "mean": mean,
        "median": statistics.median(times),
        "min": min(times),
        "stddev": stddev,
        "stddev / mean": stddev / mean,
    }


def _time(block: Callable[[int], float]) -> Figures:
    number = max(1, int(BLOCK_SECONDS * 1000 / min(block(1000), block(1000))))
    return summarise([block(number) / number for _ in range(BLOCKS)])


def time_python() -> dict[str, tuple[Figures, Job]]:
    """Each case's figures in nanoseconds, and how to run it in another process."""
    return {
        f"python: {name}": (
            _time(Timer(task.stmt, task.setup, globals={"torch": rushlight}).timeit),
            Job(task.stmt, task.setup, 0),
        )
        for name, task in PYTHON.items()
    }


def time_cpp() -> dict[str, tuple[Figures, Job]]:
    """`time_python` for the C++ cases, which it compiles."""
    library = compile_loops(list(CPP.values()))

    def measure(function: str) -> tuple[Figures, Job]:
        loop = getattr(library, function)
        return _time(lambda number: loop(number, False)), Job(
            function, "", 0, library=library.__file__
        )

    return {f"c++: {name}": measure(f"loop_{index}") for index, name in enumerate(CPP)}


def time_peer(module: str) -> dict[str, Figures]:
    """The Python cases' figures on another library, from a process of its own."""
    cases = json.dumps([(task.stmt, task.setup, BLOCKS, BLOCK_SECONDS) for task in PYTHON.values()])
    done = subprocess.run(
        [sys.executable, "-c", _PEER, module, cases],
        env=os.environ | {ENVIRONMENT_VARIABLE: "0"}, capture_output=True, text=True, check=False,
    )  # fmt: skip
    if done.returncode != 0:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise OSError(f"could not time {module}: {cause}")
    return {
        f"{module}: {name}": summarise(times)
        for name, times in zip(PYTHON, json.loads(done.stdout), strict=True)
    }


def instructions_per_call(jobs: list[Job], number: int = 200) -> list[float]:
    """Python's empty loop is taken off its statements."""
    profiles = count_instructions(
        [replace(job, number=number) for job in [*jobs, Job("pass", "", 0)]]
    )
    *totals, empty_loop = (profile.exclusive.sum() / number for profile in profiles)
    return [
        total - (0 if job.library else empty_loop) for job, total in zip(jobs, totals, strict=True)
    ]


def read_counters(report: str) -> Figures:
    """The totals in the CSV of `perf stat --no-scale`.

    A processor with two kinds of core has a row for each, as `cpu_atom/cycles:u/`. The rows' shares
    of the run fall short of the whole only when the events had to take turns on the counters.
    """
    counts: defaultdict[str, float] = defaultdict(float)
    shares: defaultdict[str, float] = defaultdict(float)
    for count, event, percent in _COUNTER_ROW.findall(report):
        counts[event] += int(count)
        shares[event] += float(percent) / 100
    if not all(shares[event] for event in EVENTS):
        raise OSError("this machine has no hardware counters that perf can read")
    return {event: counts[event] / min(shares[event], 1) for event in EVENTS}


def _perf_totals(job: Job) -> Figures:
    if shutil.which("perf") is None:
        raise OSError("perf is not installed; on Debian, `apt install linux-perf`")
    events = ",".join(f"{event}:u" for event in EVENTS)
    with tempfile.TemporaryDirectory() as scratch:
        command, environment = command_for([job], Path(scratch))
        done = subprocess.run(
            ["perf", "stat", "--no-scale", "-x", ";", "-e", events, "--", *command],
            # Other locales write a decimal comma.
            env=environment | {"LC_ALL": "C"}, capture_output=True, text=True, check=False,
        )  # fmt: skip
    if done.returncode != 0:
        raise OSError(f"perf ended with status {done.returncode}:\n{done.stderr}")
    return read_counters(done.stderr)


def counters_per_call(job: Job, nanoseconds: float) -> Figures:
    """From the difference between a long run and a short one, which cancels the start-up."""
    number = int(5e8 / nanoseconds)
    short, long = (_perf_totals(replace(job, number=100 + extra)) for extra in (0, number))
    return {event: (long[event] - short[event]) / number for event in EVENTS}

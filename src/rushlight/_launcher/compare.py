"""Runs a program on PyTorch and on Rushlight, and compares the times and what it prints."""

from __future__ import annotations

import contextlib
import importlib.metadata
import itertools
import math
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from .._loading.alias import ENVIRONMENT_VARIABLE

# Float32 rounding, grown over the steps of a short training run.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-4, 1e-7
_NUMBER = re.compile(r"([-+]?(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d{1,4})?)")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+")
_CLOCKS = str(Path(__file__).with_name("clocks.py"))
_MOST_SHOWN = 20


def _same_number(ours: str, theirs: str) -> bool:
    if all(text.lstrip("+-").isdigit() for text in (ours, theirs)):
        return Decimal(ours) == Decimal(theirs)
    # Two close values can print a last digit apart.
    last_digit = min(int(Decimal(text).as_tuple().exponent) for text in (ours, theirs))
    slack = 1.01 * 10.0**last_digit if last_digit < -1 else 0
    return math.isclose(
        float(ours),
        float(theirs),
        rel_tol=RELATIVE_TOLERANCE,
        abs_tol=max(slack, ABSOLUTE_TOLERANCE),
    )


def lines_agree(ours: str, theirs: str) -> bool:
    """The same text, spacing and addresses aside, and numbers that differ only by rounding."""
    mine, other = (_NUMBER.split(_ADDRESS.sub("", line)) for line in (ours, theirs))
    texts = [["".join(text.split()) for text in parts[::2]] for parts in (mine, other)]
    return texts[0] == texts[1] and all(map(_same_number, mine[1::2], other[1::2]))


class _Input:
    """Gives each run the same standard input, and reads no further than the runs do."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._reading = threading.Lock()

    def _piece(self, index: int) -> bytes:
        if index == len(self._pieces):
            with self._reading:
                if index == len(self._pieces):
                    self._pieces.append(os.read(0, 1 << 16))
        return self._pieces[index]

    def feed(self, descriptor: int) -> None:
        """Write to a pipe until the input or the reader ends. A terminal counts as empty."""
        with contextlib.suppress(OSError), open(descriptor, "wb") as pipe:
            pieces = () if os.isatty(0) else map(self._piece, itertools.count())
            for piece in itertools.takewhile(bool, pieces):
                pipe.write(piece)
                pipe.flush()


class _Run(NamedTuple):
    seconds: float
    lines: list[str]
    status: int


def _run(arguments: list[str], source: _Input, stderr: int | None = None) -> _Run:
    reading, writing = os.pipe()
    threading.Thread(target=source.feed, args=[writing], daemon=True).start()
    start = time.perf_counter()
    with open(reading, "rb") as stdin:
        done = subprocess.run(
            [sys.executable, *arguments],
            # The seed gives sets of strings one order.
            env={"PYTHONHASHSEED": "0", **os.environ, ENVIRONMENT_VARIABLE: "0"},
            stdin=stdin, stdout=subprocess.PIPE, stderr=stderr,
            text=True, errors="backslashreplace", check=False,
        )  # fmt: skip
    return _Run(time.perf_counter() - start, done.stdout.splitlines(), done.returncode)


def _announce(label: str, run: _Run) -> _Run:
    status = f", exit status {run.status}" if run.status else ""
    print(f"{label:10}{run.seconds:8.2f} s{status}", flush=True)
    return run


def _differences(ours: _Run, theirs: _Run) -> dict[int, str]:
    """Both versions of each line that differs, by its number."""
    pairs = itertools.zip_longest(ours.lines, theirs.lines, fillvalue="(no line)")
    return {
        number: f"  PyTorch:   {other}\n  Rushlight: {mine}"
        for number, (mine, other) in enumerate(pairs, 1)
        if not lines_agree(mine, other)
    }


def _report(results: dict[int, str], timings: dict[int, str], total: int) -> None:
    shown = [f"line {number}:\n{text}" for number, text in results.items()]
    shown += [f"line {number}, in a timing:\n{text}" for number, text in timings.items()]
    for text in shown[:_MOST_SHOWN]:
        print(text)
    if total:
        aside = f", and {len(timings)} only in timings" if timings else ""
        print(f"{len(results)} of {total} lines differ beyond rounding{aside}")
    else:
        print("The program printed nothing to compare")
    if results:
        print("To be compared, a program must set its seeds and take its timings from `time`")


def compare(program: list[str]) -> int:
    """The status is 0 if both runs succeed and agree.

    No wording tells a timing from a result: "took 1.5 s" may be a simulated fall. So a difference
    is excused only if it vanishes when Rushlight's run is told the times that PyTorch's was.
    """
    versions = [found.version for found in importlib.metadata.distributions(name="torch")]
    if all(version.endswith("+rushlight") for version in versions):
        first = "pip uninstall torch; " if versions else ""
        sys.exit(f"--compare needs the real PyTorch: {first}pip install torch==2.13.0")
    source, launched = _Input(), ["-m", "rushlight", *program]
    with tempfile.TemporaryDirectory() as scratch:
        readings = os.path.join(scratch, "readings")
        theirs = _announce("PyTorch", _run([_CLOCKS, "record", readings, *program], source))
        ours = _announce("Rushlight", _run(launched, source))
        results = differences = _differences(ours, theirs)
        if differences and os.path.exists(readings) and not (ours.status or theirs.status):
            print("Running on Rushlight again, with PyTorch's timings", flush=True)
            again = _run([_CLOCKS, "replay", readings, *launched], source, subprocess.DEVNULL)
            if again.status:
                print(f"That run ended with status {again.status}, so timings count as differences")
            else:
                # Lines are shown as they were printed under the true clock.
                remaining = _differences(again, theirs)
                results = {line: differences.get(line, text) for line, text in remaining.items()}
    timings = {number: text for number, text in differences.items() if number not in results}
    _report(results, timings, max(len(ours.lines), len(theirs.lines), *results))
    if ours.status or theirs.status:
        where = "PyTorch" if not ours.status else "both" if theirs.status else "Rushlight"
        print(f"The program failed on {where}, so the times cannot be compared")
        return 1
    print(f"Speed-up of the whole process, start-up included: {theirs.seconds / ours.seconds:.1f}x")
    return int(bool(results))

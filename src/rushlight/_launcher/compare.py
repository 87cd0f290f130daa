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
import threading
import time
from decimal import Decimal

from .._alias import ENVIRONMENT_VARIABLE

# Float32 rounding, grown over the steps of a short training run.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-4, 1e-7
_NUMBER = re.compile(r"([-+]?(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d{1,4})?)")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+")
# A number before a unit of time or a rate, or after a word for one.
_TIMING = re.compile(
    r"""(?<![\d.]) \d++ (?:,\d{3}){0,4} (?:\.\d++)? (?:e[-+]\d++)?
        (?= \ ? (?: [nuµm]?s | secs? | (?:milli|micro|nano)?seconds? | min | minutes? | fps ) \b
          | \ ? [a-z]{0,20} (?: /s | /sec | \ (?:a|per)\ second ) \b )
      | (?<![a-z]) (?: time | runtime | elapsed | took | duration | fps ) [\s:=|]{1,40} [\d:.]++
    """,
    re.VERBOSE | re.IGNORECASE,
)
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


def _run(label: str, arguments: list[str], source: _Input) -> tuple[float, list[str], int]:
    reading, writing = os.pipe()
    threading.Thread(target=source.feed, args=[writing], daemon=True).start()
    start = time.perf_counter()
    with open(reading, "rb") as stdin:
        done = subprocess.run(
            [sys.executable, *arguments],
            # The seed gives sets of strings one order.
            env={"PYTHONHASHSEED": "0", **os.environ, ENVIRONMENT_VARIABLE: "0"},
            stdin=stdin, stdout=subprocess.PIPE, text=True, errors="backslashreplace", check=False,
        )  # fmt: skip
    seconds = time.perf_counter() - start
    status = f", exit status {done.returncode}" if done.returncode else ""
    print(f"{label:10}{seconds:8.2f} s{status}", flush=True)
    return seconds, done.stdout.splitlines(), done.returncode


def report_differences(ours: list[str], theirs: list[str]) -> int:
    """Print the lines that differ, and return how many do so in more than a timing."""
    results: list[str] = []
    timings: list[str] = []
    pairs = itertools.zip_longest(ours, theirs, fillvalue="(no line)")
    for number, (mine, other) in enumerate(pairs, 1):
        if not lines_agree(mine, other):
            is_timing = lines_agree(_TIMING.sub("#", mine), _TIMING.sub("#", other))
            title = f"line {number}{', in what looks like a timing' * is_timing}"
            text = f"{title}:\n  PyTorch:   {other}\n  Rushlight: {mine}"
            (timings if is_timing else results).append(text)
    for text in [*results, *timings][:_MOST_SHOWN]:
        print(text)
    if not ours and not theirs:
        print("The program printed nothing to compare")
    else:
        aside = f", and {len(timings)} only in timings" if timings else ""
        print(
            f"{len(results)} of {max(len(ours), len(theirs))} lines differ beyond rounding{aside}"
        )
    if results:
        print("A program that draws random numbers must set its seeds to be compared")
    return len(results)


def compare(arguments: list[str]) -> int:
    """The status is 0 if both runs succeed and agree."""
    versions = [found.version for found in importlib.metadata.distributions(name="torch")]
    if all(version.endswith("+rushlight") for version in versions):
        sys.exit("--compare needs the real PyTorch: pip install torch==2.13.0")
    source = _Input()
    their_time, theirs, their_status = _run("PyTorch", arguments, source)
    our_time, ours, our_status = _run("Rushlight", ["-m", "rushlight", *arguments], source)
    differences = report_differences(ours, theirs)
    if our_status or their_status:
        where = "both" if our_status and their_status else "Rushlight" if our_status else "PyTorch"
        print(f"The program failed on {where}, so the times cannot be compared")
        return 1
    print(f"Speed-up of the whole process, start-up included: {their_time / our_time:.1f}x")
    return int(bool(differences))

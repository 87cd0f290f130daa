"""Runs a program on PyTorch and on Rushlight, and compares the times and what it prints."""

from __future__ import annotations

import importlib.metadata
import itertools
import math
import os
import re
import subprocess
import sys
import time
from decimal import Decimal

from .._alias import ENVIRONMENT_VARIABLE

# Float32 rounding, grown over the steps of a short training run.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-4, 1e-7
_NUMBER = re.compile(r"([-+]?(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d{1,4})?)")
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
    """The same text, spacing aside, and numbers that differ by no more than rounding."""
    mine, other = _NUMBER.split(ours), _NUMBER.split(theirs)
    texts = [["".join(text.split()) for text in parts[::2]] for parts in (mine, other)]
    return texts[0] == texts[1] and all(map(_same_number, mine[1::2], other[1::2]))


def _run(label: str, arguments: list[str]) -> tuple[float, list[str], int]:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {ENVIRONMENT_VARIABLE: "0"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        errors="replace",
        check=False,
    )
    seconds = time.perf_counter() - start
    print(
        f"{label:10}{seconds:8.2f} s"
        + (f", exit status {done.returncode}" if done.returncode else ""),
        flush=True,
    )
    return seconds, done.stdout.splitlines(), done.returncode


def compare(arguments: list[str]) -> int:
    """The status is 0 if both runs succeed and agree."""
    versions = [found.version for found in importlib.metadata.distributions(name="torch")]
    if all(version.endswith("+rushlight") for version in versions):
        sys.exit("--compare needs the real PyTorch: pip install torch==2.13.0")
    their_time, theirs, their_status = _run("PyTorch", arguments)
    our_time, ours, our_status = _run("Rushlight", ["-m", "rushlight", *arguments])
    print(f"Speed-up of the whole process, start-up included: {their_time / our_time:.1f}x")
    pairs = enumerate(itertools.zip_longest(ours, theirs, fillvalue="(no line)"), 1)
    differences = [
        (number, mine, other) for number, (mine, other) in pairs if not lines_agree(mine, other)
    ]
    for number, mine, other in differences[:_MOST_SHOWN]:
        print(f"line {number}:\n  PyTorch:   {other}\n  Rushlight: {mine}")
    print(f"{len(differences)} of {max(len(ours), len(theirs))} lines differ beyond rounding")
    return int(bool(differences or our_status or their_status))

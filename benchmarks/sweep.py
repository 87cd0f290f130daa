"""Times operations beside PyTorch: forward and backward, at four sizes, in float32 and float64,
contiguous and with gaps. Prints each operation's lowest speed-up at each size, worst first.
"""

import argparse
import itertools
import math
import re
import statistics
import timeit
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
from sweep_cases import SETUP, SMALL_ONLY, STATEMENTS
from timing import time_rounds

import rushlight

SIDES = {"10": 3, "10k": 100, "100k": 316, "1M": 1000}
CLOSE_CALL = 1.5

Names = dict[str, Any]


def namespace(library: ModuleType, side: int, dtype: str, gaps: bool, backward: bool) -> Names:
    library.manual_seed(0)
    names: Names = {"torch": library}
    for name in "xy":
        values = library.rand(side, side * (1 + gaps), dtype=getattr(library, dtype)) * 0.8 + 0.1
        names[name] = values[:, :: 1 + gaps].detach().requires_grad_(backward)
    exec(SETUP, names)
    return names


def timer_for(statement: str, names: Names) -> timeit.Timer | None:
    """Of the statement, or of its backward pass if `x` requires grad. None if it has none."""
    library = names["torch"]
    if not names["x"].requires_grad:
        return timeit.Timer(statement, globals=names)
    result = eval(statement, names)
    result = result[0] if isinstance(result, tuple | list) else result
    if not getattr(result, "requires_grad", False):
        return None
    seed, inputs = library.ones_like(result), (names["x"], names["y"])
    return timeit.Timer(
        lambda: library.autograd.grad(result, inputs, seed, True, allow_unused=True)
    )


def seconds(theirs: timeit.Timer, ours: timeit.Timer) -> tuple[float, float]:
    """Each one's quickest round. A close call is timed afresh, for longer."""
    for rounds in (2, 7):
        their_best, our_best = map(min, time_rounds([theirs, ours], rounds, block_seconds=2e-4))
        if their_best > CLOSE_CALL * our_best:
            break
    return their_best, our_best


def speed_ups(statements: list[str], side: int, quick: bool) -> Iterator[tuple[str, str, float]]:
    for dtype, gaps, backward in itertools.product(
        ["float32", "float64"], [False, True], [False, True]
    ):
        if quick and gaps != (dtype == "float64"):
            continue
        theirs, ours = (
            namespace(library, side, dtype, gaps, backward) for library in (torch, rushlight)
        )
        variant = f"{dtype}{', gaps' * gaps}{', backward' * backward}"
        for statement in statements:
            try:
                reference = timer_for(statement, theirs)
                if reference:
                    reference.timeit(1)
            except RuntimeError:
                continue  # PyTorch has no such derivative
            if reference and (timer := timer_for(statement, ours)):
                their_seconds, our_seconds = seconds(reference, timer)
                yield statement, variant, their_seconds / our_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", help="10, 10k, 100k, 1M (default: all)")
    parser.add_argument("-k", default="", help="only statements that match this regex")
    parser.add_argument("--rows", type=int, default=40, help="how many of the worst to list")
    parser.add_argument("--threads", type=int, default=1, help="for both libraries")
    parser.add_argument(
        "--quick", action="store_true", help="only contiguous float32 and float64 with gaps"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for library in (torch, rushlight):
        library.set_num_threads(options.threads)
    for size in options.sizes or SIDES:
        known = STATEMENTS + SMALL_ONLY if size == "10" else STATEMENTS
        statements = [statement for statement in known if re.search(options.k, statement)]
        if not statements:
            parser.error(f"no statement at {size} elements matches {options.k!r}")
        cases = sorted(speed_ups(statements, SIDES[size], options.quick), key=lambda case: case[2])
        worst: dict[str, str] = {}
        for statement, variant, ratio in cases:
            worst.setdefault(statement, f"{ratio:7.2f}x  {statement}  ({variant})")
        print(*list(worst.values())[: options.rows], sep="\n")
        ratios = [ratio for _, _, ratio in cases]
        mean = math.exp(statistics.fmean(map(math.log, ratios)))
        print(
            f"{size} elements: {len(worst)} operations, {len(ratios)} cases; median "
            f"{statistics.median(ratios):.2f}x, geometric mean {mean:.2f}x; "
            + ", ".join(f"{sum(r < bar for r in ratios)} below {bar}" for bar in (1, 0.95, 0.7)),
            end="\n\n",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""Times the calls whose cost is nearly all overhead, from Python and from C++, in nanoseconds."""

from __future__ import annotations

import argparse
import json
import math
import sys
from pathlib import Path

import rushlight

from . import measure
from .measure import Figures

FORMAT_VERSION = 1


def read_baseline(path: Path) -> dict[str, Figures]:
    try:
        run = json.loads(path.read_bytes())
        if run["format"] != FORMAT_VERSION:
            raise ValueError(f"its format is {run['format']!r}, not {FORMAT_VERSION}")
        cases = {
            name: {key: float(value) for key, value in row.items()}
            for name, row in run["cases"].items()
        }
        if not all(row["median"] > 0 and row["stddev"] >= 0 for row in cases.values()):
            raise ValueError("it has a time that is not positive")
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        sys.exit(f"{path} is not a run saved with --json: {type(error).__name__}: {error}")
    return cases


def describe_change(now: Figures, before: Figures | None) -> str:
    """The noise is twice the two runs' combined standard deviation."""
    if before is None:
        return "not in the baseline"
    change = now["median"] - before["median"]
    exceeds = abs(change) > 2 * math.hypot(now["stddev"], before["stddev"])
    text = f"{change / before['median']:+.1%} ({'exceeds' if exceeds else 'within'} the noise)"
    if before.get("callgrind") and "callgrind" in now:
        text += f", {now['callgrind'] / before['callgrind'] - 1:+.1%} instructions"
    return text


def print_table(cases: dict[str, Figures], baseline: dict[str, Figures] | None) -> None:
    columns = {key: max(len(key) + 2, 10) for row in cases.values() for key in row}
    print(f"{'ns per call':24}" + "".join(f"{key:>{width}}" for key, width in columns.items()))
    for name, row in cases.items():
        cells = {
            key: f"{value:.1%}" if key == "stddev / mean" else f"{value:.1f}"
            for key, value in row.items()
        }
        change = "" if baseline is None else "  " + describe_change(row, baseline.get(name))
        print(
            f"{name:24}"
            + "".join(f"{cells.get(key, '-'):>{width}}" for key, width in columns.items())
            + change
        )


def collect(options: argparse.Namespace) -> dict[str, Figures]:
    rushlight.set_num_threads(1)
    timed = measure.time_python()
    try:
        timed |= measure.time_cpp()
    except RuntimeError as error:
        print(f"No C++ cases: {error}", file=sys.stderr)
    cases = {name: figures for name, (figures, _) in timed.items()}
    if options.instructions:
        counts = measure.instructions_per_call([job for _, job in timed.values()])
        for figures, count in zip(cases.values(), counts, strict=True):
            figures["callgrind"] = count
    try:
        for figures, job in timed.values() if options.perf else ():
            figures |= measure.counters_per_call(job, figures["median"])
    except OSError as error:
        print(f"No counters: {error}")
    if options.against:
        for name, figures in measure.time_peer(options.against).items():
            ours = cases["python:" + name.partition(":")[2]]
            ours["speed-up"] = figures["median"] / ours["median"]
            cases[name] = figures
    return cases


def main() -> None:
    parser = argparse.ArgumentParser("python -m rushlight.bench", description=__doc__)
    parser.add_argument("--instructions", action="store_true", help="add callgrind's counts")
    parser.add_argument("--perf", action="store_true", help="add the processor's counters")
    parser.add_argument("--against", choices=["torch"], help="time the Python cases on PyTorch too")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save this run")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="compare with a saved run")
    options = parser.parse_args()
    baseline = read_baseline(options.baseline) if options.baseline else None
    try:
        cases = collect(options)
        print_table(cases, baseline)
        if options.json:
            options.json.write_text(
                json.dumps({"format": FORMAT_VERSION, "cases": cases}, indent=2) + "\n"
            )
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

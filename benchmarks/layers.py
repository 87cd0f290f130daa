"""Times the layers of real models beside PyTorch, and large products beside NumPy and the peak."""

import argparse
import importlib
import re
import statistics
import subprocess
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

from layer_cases import GROUPS
from timing import best_seconds

ROUNDS, BLOCK_SECONDS = 3, 0.01
# Longer than any library's threads keep spinning once they are idle.
PAUSE_SECONDS = 0.03


def peak_of_one_core() -> float:
    """Float32 operations per second, in the widest multiply-adds that the compiler finds."""
    with tempfile.TemporaryDirectory() as scratch:
        program, source = Path(scratch, "peak"), Path(__file__).with_name("peak.c")
        flags = ["-O2", "-march=native", "-ffp-contract=fast"]
        subprocess.run(["cc", *flags, source, "-o", program], check=True)
        return float(subprocess.check_output([program]))


def timer_for(torch: Any, setup: str, statement: str, *, on_arrays: bool = False) -> timeit.Timer:
    names = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
    exec(setup, names)
    if on_arrays:
        names = {k: v.numpy() for k, v in names.items() if isinstance(v, torch.Tensor)}
    return timeit.Timer(statement, globals=names)


def time_in_turns(timers: dict[str, timeit.Timer]) -> dict[str, float]:
    best = dict.fromkeys(timers, float("inf"))
    for _ in range(ROUNDS):
        for name, timer in timers.items():
            time.sleep(PAUSE_SECONDS)
            best[name] = min(best[name], best_seconds(timer, 1, BLOCK_SECONDS))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="OMP_NUM_THREADS sets the threads of all three libraries."
    )
    parser.add_argument("pattern", nargs="?", default="", help="selects groups or cases")
    parser.add_argument("--numpy", action="store_true", help="add NumPy and the peak to products")
    arguments = parser.parse_args()
    libraries = {name: importlib.import_module(name) for name in ("rushlight", "torch")}
    if arguments.numpy:
        print(f"The peak of one core is {peak_of_one_core() / 1e9:.0f} GFLOP/s in float32.")
    for group, cases in GROUPS.items():
        ratios = []
        for name, setup, statement, work in cases:
            if not re.search(arguments.pattern, f"{group}: {name}"):
                continue
            timers = {key: timer_for(torch, setup, statement) for key, torch in libraries.items()}
            if arguments.numpy and name.startswith(("float", "double")):
                timers["numpy"] = timer_for(libraries["torch"], setup, statement, on_arrays=True)
            seconds = time_in_turns(timers)
            ratios.append(seconds["torch"] / seconds["rushlight"])
            rates = "".join(f"{key:>10}{work / each / 1e9:5.0f}" for key, each in seconds.items())
            print(
                f"{name:54}{seconds['rushlight'] * 1e6:7.0f} us{ratios[-1]:6.2f}x; GFLOP/s:{rates}"
            )
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"{group}: {mean:.2f} times PyTorch's speed, and at worst {min(ratios):.2f}\n")


if __name__ == "__main__":
    main()

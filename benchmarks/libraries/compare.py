"""Runs third-party libraries on PyTorch and on Rushlight, and compares results and times.

    python benchmarks/libraries/compare.py [part of a workload's name ...]

Both, and the libraries, must be installed. Each side has its own process and one thread. A
workload is set up and run ROUNDS times from the same seed, and its best time counts.
"""

import json
import subprocess
import sys
import time

import numpy as np

ROUNDS = 2


def measure(words: list[str]) -> None:
    """Print a line for each chosen workload, with whatever `torch` is in this process."""
    import torch
    from workloads import WORKLOADS

    torch.set_num_threads(1)
    for workload in WORKLOADS:
        if words and not any(word in workload.__name__ for word in words):
            continue
        times = []
        for _ in range(ROUNDS):
            torch.manual_seed(0)
            job = workload()
            start = time.perf_counter()
            results = job()
            times.append(time.perf_counter() - start)
        values = [value for result in results for value in result.flatten().tolist()]
        print(json.dumps([workload.__name__, min(times), values]))


def compare(words: list[str]) -> None:
    """Print a table of both sides' times, and the largest difference between their results."""
    sides = []
    for launcher in [], ["-m", "rushlight"]:
        command = [sys.executable, *launcher, __file__, "--measure", *words]
        sides.append(map(json.loads, subprocess.check_output(command).splitlines()))
    print(f"{'':24}{'PyTorch':>10}{'Rushlight':>11}{'speed-up':>10}{'difference':>12}")
    for (name, theirs, expected), (_, ours, found) in zip(*sides, strict=True):
        difference = np.abs(np.subtract(found, expected)).max()
        times = f"{1e3 * theirs:7.0f} ms{1e3 * ours:8.0f} ms{theirs / ours:10.1f}"
        print(f"{name:24}{times}{difference:12.1e}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2:])
    else:
        compare(sys.argv[1:])

"""Times chains of operations that memory bounds beside PyTorch, at sizes around that of the cache.

Each operation reads what the one before wrote, which is where the order of a pass matters.
"""

import timeit

import torch
from timing import time_rounds

import rushlight

CHAINS = [
    "(x * 2 + 1).relu().sum()",
    "x.mul_(1).add_(0).clamp_(0, 1)",
    "(x - x.mean()).abs().amax(1)",
]


def main() -> None:
    for library in (torch, rushlight):
        library.set_num_threads(1)
    for chain in CHAINS:
        print(f"{chain:36}", end="")
        for rows in (256, 512, 1024, 4096):
            timers = [
                timeit.Timer(chain, globals={"x": library.rand(rows, 1024)})
                for library in (torch, rushlight)
            ]
            theirs, ours = map(min, time_rounds(timers, rounds=9, block_seconds=0.005))
            print(f"{rows // 256:4} MB {theirs / ours:5.2f}x", end="")
        print()


if __name__ == "__main__":
    main()

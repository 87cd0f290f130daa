"""Times `vmap`, forward mode and Jacobians beside PyTorch, on one thread."""

import timeit
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from timing import time_rounds

import rushlight


def cases(library: ModuleType) -> dict[str, Callable[[], Any]]:
    func, few, many = library.func, library.rand(16, 4), library.rand(4096, 4)
    weight, point = library.rand(4, 4), library.rand(100)

    def move(state: Any, weight: Any = weight) -> Any:
        return state + 0.1 * (weight @ state.sin()).tanh()

    def loss(weight: Any, state: Any) -> Any:
        return move(state, weight).square().sum()

    moves, jacobians = func.vmap(move), func.vmap(func.jacfwd(move))
    gradients = func.vmap(func.grad(loss), (None, 0))
    hessian = func.hessian(lambda x: x.sin().cumsum(0).square().sum())
    return {
        "`vmap` of a small step, 16 samples": lambda: moves(few),
        "The same, 4,096 samples": lambda: moves(many),
        "`jvp` of it": lambda: func.jvp(move, (few[0],), (few[1],)),
        "Its Jacobians by `jacfwd`, 16 samples": lambda: jacobians(few),
        "Per-sample gradients, 4,096 samples": lambda: gradients(weight, many),
        "`hessian`, 100 inputs": lambda: hessian(point),
    }


def main() -> None:
    torch.set_num_threads(1)
    rushlight.set_num_threads(1)
    theirs = cases(torch)
    print("| Case | Rushlight | Speed-up over PyTorch |\n|---|--:|--:|")
    for label, work in cases(rushlight).items():
        timers = [timeit.Timer(work), timeit.Timer(theirs[label])]
        ours, peer = map(min, time_rounds(timers, rounds=7, block_seconds=0.02))
        print(f"| {label} | {ours * 1e6:.0f} us | {peer / ours:.1f} |")


if __name__ == "__main__":
    main()

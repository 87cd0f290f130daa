"""Draws docs/speed-up.svg: the speed-up over PyTorch against tensor size. Needs Matplotlib."""

import time
import timeit
from pathlib import Path
from types import ModuleType

import matplotlib.pyplot as plt
import torch
from timing import best_seconds

import rushlight

STATEMENTS = {
    "a + b": "a + b",
    "tanh": "a.tanh()",
    "sum of rows": "a.sum(1)",
    "softmax": "a.softmax(1)",
    "a @ b": "a @ b",
    "product and backward": "torch.autograd.grad((w * b).sum(), w)",
}
SIDES = [2**power for power in range(11)]


def seconds(library: ModuleType, statement: str, side: int, threads: int) -> float:
    library.set_num_threads(threads)
    names = {"torch": library, **{name: library.rand(side, side) for name in "abw"}}
    names["w"].requires_grad_()
    timer = timeit.Timer(statement, globals=names)
    time.sleep(0.03)  # the other library's workers may still be spinning
    return best_seconds(timer, rounds=5, block_seconds=0.004)


def main() -> None:
    threads = rushlight.get_num_threads()
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    for label, statement in STATEMENTS.items():
        ratios = [
            min(seconds(torch, statement, side, count) for count in (1, threads))
            / seconds(rushlight, statement, side, threads)
            for side in SIDES
        ]
        print(f"{label:22}", *(f"{ratio:5.1f}" for ratio in ratios))
        axes.loglog([side**2 for side in SIDES], ratios, marker=".", label=label)
    axes.axhline(1, color="black", linewidth=0.8)
    ticks = [0.5, 1, 2, 5, 10, 20, 50]
    axes.set_yticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set(xlabel="elements (float32, square)", ylabel="speed-up over PyTorch 2.13")
    axes.minorticks_off()
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    figure.savefig(Path(__file__).parent.parent / "docs" / "speed-up.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()

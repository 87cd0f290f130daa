"""Times step functions eager and compiled, beside `jax.jit` and PyTorch's own compiler.

Each library runs in its own process. The wait is the time of the first three calls. PyTorch's
compiler starts with an empty cache, and needs a C++ compiler.
"""

import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from timing import best_seconds

Case = tuple[Callable[..., Any], list[tuple[int, ...]]]
COLUMNS = ["rushlight eager", "rushlight compiled", "jax compiled", "torch compiled"]


def cases(library: ModuleType, gradients: Callable[..., Any]) -> dict[str, Case]:
    """Each function, with the shapes of its arguments."""

    def pendulum(angle: Any, speed: Any, torques: Any) -> Any:
        cost = 0
        for step in range(len(torques)):
            speed = speed + 0.02 * (torques[step] - 9.8 * library.sin(angle))
            angle = angle + 0.02 * speed
            cost = cost + angle**2 + 0.1 * speed**2
        return cost

    def loss(first: Any, second: Any, x: Any, y: Any) -> Any:
        return ((library.tanh(x @ first) @ second - y) ** 2).sum()

    def descend(first: Any, second: Any, x: Any, y: Any) -> Any:
        slopes = gradients(loss, argnums=(0, 1))(first, second, x, y)
        return first - 0.01 * slopes[0], second - 0.01 * slopes[1]

    def huber(x: Any, mean: Any, scale: Any) -> Any:
        z = (x - mean) / (abs(scale) + 1)
        return library.where(abs(z) < 1, 0.5 * z * z, abs(z) - 0.5)

    return {
        "A pendulum, 30 steps": (pendulum, [(), (), (30,)]),
        "256 pendulums, 30 steps": (pendulum, [(256,), (256,), (30, 256)]),
        "Gradient descent on a small network": (descend, [(8, 32), (32, 4), (8, 8), (8, 4)]),
        "Pointwise, 1M elements": (huber, [(1 << 20,)] * 3),
    }


def measure(name: str, mode: str) -> dict[str, tuple[float, float]]:
    """The seconds of a call, and of the wait, for each case."""
    package = importlib.import_module(name)
    if name == "jax":
        library, gradients, wrap, wait = (
            package.numpy,
            package.grad,
            package.jit,
            package.block_until_ready,
        )
    else:
        library, gradients, wrap, wait = package, package.func.grad, package.compile, id
    found = {}
    for label, (function, shapes) in cases(library, gradients).items():
        stream = np.random.default_rng(0)
        inputs = [library.asarray(stream.random(shape, dtype=np.float32)) for shape in shapes]
        run = wrap(function) if mode == "compiled" else function
        timer = timeit.Timer(
            "wait(run(*inputs))", globals={"wait": wait, "run": run, "inputs": inputs}
        )
        start = time.perf_counter()
        timer.timeit(3)
        waited = time.perf_counter() - start
        found[label] = best_seconds(timer, rounds=9, block_seconds=0.02), waited
    return found


def main() -> None:
    reports = []
    for column in COLUMNS:
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache}
            command = [sys.executable, __file__, *column.split()]
            reports.append(json.loads(subprocess.check_output(command, env=environment)))
    print(f"{'microseconds (wait in ms)':38}", *(f"{column:>22}" for column in COLUMNS))
    for label in reports[0]:
        cells = (f"{each[label][0] * 1e6:.1f} ({each[label][1] * 1e3:.0f})" for each in reports)
        print(f"{label:38}", *(f"{cell:>22}" for cell in cells))


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(*sys.argv[1:])))
    else:
        main()

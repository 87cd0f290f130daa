"""Times products, solvers and convolutions beside PyTorch and NumPy, in microseconds per call."""

import argparse
import importlib
import importlib.util
import re
import time
import timeit
from typing import Any

import numpy
from timing import best_seconds

# A shape for `a`, a positive-definite matrix, and the statements to time with it. `v` is a vector
# and `b` a column that fit it, and `w` a 64 x 64 weight. `r` is any matrix, and `s` symmetric.
SOLVERS = ["linalg.solve(a, b)", "linalg.inv(a)", "linalg.cholesky(a)", "linalg.det(a)"]
SPECTRA = [f"linalg.{name}(r)" for name in ("svd", "svdvals", "eig", "eigvals", "pinv")]
SPECTRA += ["linalg.eigh(s)", "linalg.eigvalsh(s)", "linalg.matrix_exp(r)"]
CASES = [
    ((4, 4), [*SOLVERS, "a @ v", "xp.einsum('ij,jk->ik', a, a)", "xp.einsum('i,ij,j', v, a, v)"]),
    ((1000, 4, 4), SOLVERS),
    ((512, 512), SOLVERS),
    *[(shape, SPECTRA) for shape in [(3, 3), (8, 8), (32, 32), (1000, 3, 3), (100, 16, 16)]],
    ((8, 8), ["a @ a", "a @ a.T"]),
    ((1000, 3, 3), ["a @ a"]),
    ((64, 64), ["a @ a", "F.linear(v, w, v)", "F.linear(a, w, v)", "a.T @ a"]),
    ((256, 256), ["a @ a"]),
    ((1024, 1024), ["a @ a", "a.T @ a.T", "a @ v"]),
    ((32, 16, 32, 32), ["F.conv2d(a, kernel, padding=1)"]),
]


def operands(shape: tuple[int, ...], dtype: str) -> dict[str, Any]:
    rng, size = numpy.random.default_rng(0), shape[-1]
    root = rng.standard_normal(shape) / size
    arrays = {
        "a": root + root.swapaxes(-1, -2) + numpy.eye(size) * (1 if size > 8 else 4),
        "r": root,
        "s": root + root.swapaxes(-1, -2),
        "b": rng.standard_normal((*shape[:-1], 1)),
        "v": rng.standard_normal(size),
        "w": rng.standard_normal((64, 64)),
        "kernel": rng.standard_normal((32, 16, 3, 3)),
    }
    return {name: array.astype(dtype) for name, array in arrays.items()}


def microseconds(library: Any, statement: str, arrays: dict[str, Any]) -> float:
    names = {"xp": library, "linalg": importlib.import_module(f"{library.__name__}.linalg")}
    if library is numpy:
        if statement.startswith(("F.", "linalg.matrix_exp")):
            return float("nan")
        names |= arrays
    else:
        names["F"] = importlib.import_module(f"{library.__name__}.nn.functional")
        names |= {name: library.tensor(array) for name, array in arrays.items()}
    best = best_seconds(timeit.Timer(statement, globals=names), rounds=7, block_seconds=0.003)
    # A library's workers spin for a while after a large call, on the cores that the next needs.
    if best > 2e-5:
        time.sleep(0.12 if library is numpy else 0.02)
    return best * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only the cases that match this pattern")
    parser.add_argument("--dtype", default="float32")
    arguments = parser.parse_args()
    names = [name for name in ("rushlight", "torch", "numpy") if importlib.util.find_spec(name)]
    libraries = [importlib.import_module(name) for name in names]
    print(f"{'':46}{names[0]:>10}" + "".join(f"{name:>10}{'ratio':>7}" for name in names[1:]))
    for shape, statements in CASES:
        arrays = operands(shape, arguments.dtype)
        for statement in statements:
            title = f"{'x'.join(map(str, shape))} {statement}"
            if re.search(arguments.k, title):
                ours, *others = (microseconds(each, statement, arrays) for each in libraries)
                columns = "".join(f"{other:10.2f}{other / ours:7.1f}" for other in others)
                print(f"{title:46}{ours:10.3f}{columns}", flush=True)


if __name__ == "__main__":
    main()

"""Times sparse operations beside PyTorch and SciPy, in microseconds per call."""

import argparse
import importlib
import importlib.util
import math
import re
import time
import timeit
import warnings
from typing import Any

import numpy
from timing import best_seconds

# Rows of a square matrix, and entries in each. `v` is a vector, and `x` has 64 columns.
SIZES = [(2_708, 5), (50_000, 10)]
# Each statement, and SciPy's. SciPy has sorted results only if it is asked for them.
CASES = [
    *((f"{a} @ {b}",) * 2 for a in ("csr", "csc", "coo", "shuffled") for b in "vx"),
    ("csr @ csr", "(csr @ csr).sort_indices()"),
    ("xp.autograd.grad(csr @ leaf, leaf, x)", "csr @ x, csr.T @ x"),
    ("xp.sparse.sampled_addmm(csr, x, x.t())", None),
    ("shuffled.coalesce()", "shuffled.tocsr()"),
    ("xp.sparse_coo_tensor(places, values, csr.shape) @ x", None),
]


def operands(library: Any, rows: int, per_row: int) -> dict[str, Any]:
    rng = numpy.random.default_rng(0)
    arrays = {
        "places": rng.integers(rows, size=(2, rows * per_row)),
        "values": rng.random(rows * per_row, "float32"),
        "v": rng.random(rows, "float32"),
        "x": rng.random((rows, 64), "float32"),
    }
    if library.__name__ == "scipy.sparse":
        shuffled = library.coo_array((arrays["values"], tuple(arrays["places"])), (rows, rows))
        csr = shuffled.tocsr()
        return arrays | {"shuffled": shuffled, "coo": csr.tocoo(), "csr": csr, "csc": csr.tocsc()}
    names = {name: library.tensor(array) for name, array in arrays.items()}
    shuffled = library.sparse_coo_tensor(names["places"], names["values"], (rows, rows))
    coo = shuffled.coalesce()
    names |= {"xp": library, "leaf": names["x"].clone().requires_grad_(), "shuffled": shuffled}
    return names | {"coo": coo, "csr": coo.to_sparse_csr(), "csc": coo.to_sparse_csc()}


def microseconds(statement: str | None, names: dict[str, Any]) -> float:
    if statement is None:
        return math.nan
    best = best_seconds(timeit.Timer(statement, globals=names), rounds=3, block_seconds=0.003)
    # A library's workers spin for a while after a large call, on the cores that the next needs.
    time.sleep(0.02)
    return best * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only the cases that match this pattern")
    pattern = parser.parse_args().k
    warnings.simplefilter("ignore")
    names = [
        name
        for name in ("rushlight", "torch", "scipy.sparse")
        if importlib.util.find_spec(name.partition(".")[0])
    ]
    print(f"{'':60}{names[0]:>10}" + "".join(f"{name[:5]:>10}{'ratio':>7}" for name in names[1:]))
    for rows, per_row in SIZES:
        scopes = {name: operands(importlib.import_module(name), rows, per_row) for name in names}
        for statement, in_scipy in CASES:
            if re.search(pattern, title := f"{rows} {statement}"):
                ours, *others = (
                    microseconds(in_scipy if name == "scipy.sparse" else statement, scope)
                    for name, scope in scopes.items()
                )
                columns = "".join(f"{other:10.0f}{other / ours:7.1f}" for other in others)
                print(f"{title:60}{ours:10.0f}{columns}", flush=True)


if __name__ == "__main__":
    main()

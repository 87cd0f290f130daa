"""Euclidean distances between all pairs of points, from their differences."""

from __future__ import annotations

from functools import partial

from .._declare import DECOMPOSITIONS, Kind, Tensor, native
from .._symbols import cpp

HEADERS = ["ops/formulas.h"]

private = partial(native, public=False, method=False, kind=Kind.Leading, rank=2)


@private(
    name="_euclidean_distances",
    cpp_name="euclidean_distances",
    kind=Kind.Opaque,
    rank=0,
    decomposition=f"{DECOMPOSITIONS}.statistics",
)
def euclidean_distances(x1: Tensor, x2: Tensor) -> Tensor:
    """`cdist` for two batches that broadcast, in float32 or float64."""


@private(function=False)
def weighted_differences(weights: Tensor, own: Tensor, others: Tensor) -> Tensor:
    """For each `i`, the sum over `j` of `weights[i, j] * (own[i] - others[j])`."""


weighted_differences.derivative(
    weights=lambda grad, own, others: cpp.call_formula(
        "weighted_differences_by_weights", [grad, own, others]
    ),
    own=lambda grad, weights: grad * weights.sum(-1, True),
    others=lambda grad, weights: -weights.transpose(-1, -2).matmul(grad),
)

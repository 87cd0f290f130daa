"""How often values occur."""

from __future__ import annotations

from .._declare import DECOMPOSITIONS, Kind, Tensor, native


@native(kind=Kind.ReadsData)
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`."""


@native(name="_distinct", cpp_name="distinct", public=False, method=False, kind=Kind.ReadsData)
def distinct(
    input: Tensor, sorts: bool, return_inverse: bool, return_counts: bool
) -> tuple[Tensor, ...]:
    """The first of each run of equal elements, then what else is asked for. It has no gradient."""


@native(
    name="_count_in_bins",
    cpp_name="count_in_bins",
    public=False,
    method=False,
    kind=Kind.Opaque,
    decomposition=f"{DECOMPOSITIONS}.statistics",
)
def count_in_bins(input: Tensor, bins: int, low: float, high: float) -> Tensor:
    """How many elements of float32 or float64 are in each of equal bins from `low` to `high`."""

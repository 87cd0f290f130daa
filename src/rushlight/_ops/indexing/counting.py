"""How often values occur."""

from __future__ import annotations

from .._declare import Kind, Tensor, native


@native(kind=Kind.ReadsData)
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`."""


@native(name="_distinct", cpp_name="distinct", public=False, method=False, kind=Kind.ReadsData)
def distinct(
    input: Tensor, sorts: bool, return_inverse: bool, return_counts: bool
) -> tuple[Tensor, ...]:
    """The first of each run of equal elements, then what else is asked for. It has no gradient."""

"""The greatest and least elements, and where they are. NaN counts as both."""

from __future__ import annotations

from .._declare import Dim, Kind, ReducedDims, Tensor, native
from .._symbols import cpp

HEADERS = ["ops/reductions/extremes.h"]


@native(out="exact", kind=Kind.Along)
def amax(input: Tensor, dim: ReducedDims | None = None, keepdim: bool = False) -> Tensor:
    """The greatest element over `dim`, or over everything. Ties share the gradient."""


amax.derivative(input=lambda grad, input, result, dim: cpp.share_among(grad, input, result, dim))


@native(out="exact", kind=Kind.Along)
def amin(input: Tensor, dim: ReducedDims | None = None, keepdim: bool = False) -> Tensor:
    """The least element over `dim`, or over everything. Ties share the gradient."""


amin.derivative(input=lambda grad, input, result, dim: cpp.share_among(grad, input, result, dim))


@native(out=True, node_name="MaxBackward1", kind=Kind.Opaque)
def max(input: Tensor) -> Tensor:
    """The greatest element."""


max.derivative(input=lambda grad, input, result: cpp.share_among(grad, input, result))


@native(name="max", out=True, kind=Kind.Opaque)
def max_of_two(input: Tensor, other: Tensor) -> Tensor:
    """With `other`, the same as `maximum`."""


@native(name="max", out="exact", fields="values indices", kind=Kind.Along)
def max_along(input: Tensor, dim: Dim, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """With `dim`, the greatest elements along it, and the first index of each."""


@native(out=True, node_name="MinBackward1", kind=Kind.Opaque)
def min(input: Tensor) -> Tensor:
    """The least element."""


min.derivative(input=lambda grad, input, result: cpp.share_among(grad, input, result))


@native(name="min", out=True, kind=Kind.Opaque)
def min_of_two(input: Tensor, other: Tensor) -> Tensor:
    """With `other`, the same as `minimum`."""


@native(name="min", out="exact", fields="values indices", kind=Kind.Along)
def min_along(input: Tensor, dim: Dim, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """With `dim`, the least elements along it, and the first index of each."""


@native(out="exact", kind=Kind.Along)
def argmax(input: Tensor, dim: Dim | None = None, keepdim: bool = False) -> Tensor:
    """The first index of the greatest element along `dim`, or in the flattened tensor."""


@native(out="exact", kind=Kind.Along)
def argmin(input: Tensor, dim: Dim | None = None, keepdim: bool = False) -> Tensor:
    """The first index of the least element along `dim`, or in the flattened tensor."""

"""Sorting, selecting by rank, and searching. NaN comes after every number."""

from __future__ import annotations

from functools import partial

from .._declare import Dim, Kind, Operand, Tensor, native
from .._symbols import cpp

HEADERS = ["ops/reductions/extremes.h"]

choosing = partial(native, out="exact", fields="values indices", kind=Kind.Along)


@choosing()
def sort(
    input: Tensor, dim: Dim = -1, descending: bool = False, *, stable: bool | None = None
) -> tuple[Tensor, Tensor]:
    """The elements in order along `dim`, and where each was. Every sort is stable."""


@native(out="exact", kind=Kind.Along)
def argsort(
    input: Tensor, dim: Dim = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    """The indices that put the elements in order along `dim`. Every sort is stable."""


@choosing()
def topk(
    input: Tensor, k: int, dim: Dim = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """The `k` greatest or least elements along `dim`, and their indices."""


@choosing()
def kthvalue(input: Tensor, k: int, dim: Dim = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """The `k`-th least element along `dim`, counting from 1, and its index."""


@native(kind=Kind.Opaque)
def median(input: Tensor) -> Tensor:
    """The middle element, or the lesser of the two. It is NaN if any element is."""


median.derivative(input=lambda grad, input, result: cpp.share_among(grad, input, result))


@choosing(name="median")
def median_along(input: Tensor, dim: Dim, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """With `dim`, the medians along it, and their indices."""


@native(kind=Kind.Opaque)
def nanmedian(input: Tensor) -> Tensor:
    """The `median` of the elements that are not NaN."""


nanmedian.derivative(input=lambda grad, input, result: cpp.share_among(grad, input, result))


@choosing(name="nanmedian")
def nanmedian_along(input: Tensor, dim: Dim, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """With `dim`, the medians along it, and their indices."""


@choosing()
def mode(input: Tensor, dim: Dim = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """The commonest value along `dim`, the least if several are, and its last index."""


@native(method=False, out="exact", kind=Kind.Opaque, checks_devices=True)
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in the last dimension of `sorted_sequence` to keep it in order.

    That is before equal elements, or after them if `right` or `side="right"`. `sorter` holds the
    indices that sort a sequence which is not in order.
    """


@native(method=False, out="exact", kind=Kind.Leading, unmapped=("boundaries",), checks_devices=True)
def bucketize(
    input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """The bucket of each value, among those that the rising `boundaries` separate."""

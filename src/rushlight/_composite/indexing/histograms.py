"""Counting values by bin."""

from __future__ import annotations

from math import inf

from ... import _C
from ..._C import Tensor
from ..._core.constants import DTYPES
from ..._core.define import exported
from ...return_types import _define

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_Histogram = _define("histogram", "hist bin_edges")
_Histogramdd = _define("histogramdd", "hist bin_edges")
_MOST_COORDINATES = 64


def _tally(places: Tensor, weights: Tensor | None, length: int) -> Tensor:
    amounts = places.new_ones(()).expand_as(places) if weights is None else weights
    return amounts.new_zeros(length).scatter_add_(0, places, amounts)


def _bounds(
    name: str, values: Tensor, given: Sequence[float] | None, margin: float
) -> tuple[float, float]:
    """The range to cut into bins. One that is a single point is widened by `margin`."""
    if given is None:
        has_data = values.numel() and not values.is_meta
        given = (values.min().item(), values.max().item()) if has_data else (0, 1)
    low, high = given
    if not -inf < low <= high < inf:
        raise RuntimeError(f"{name}: the range [{low}, {high}] must be finite and rising")
    return (low - margin, high + margin) if low == high else (low, high)


def _check_bin_count(name: str, bins: int) -> None:
    if bins <= 0:
        raise RuntimeError(f"{name}: bins must be > 0, but got {bins}")


@exported(out="exact")
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Counts in equal bins from `min` to `max`, or over the data's range if those are equal."""
    if not input.is_floating_point():
        raise NotImplementedError(f"histc: not implemented for {input.dtype}")
    _check_bin_count("histc", bins)
    values = input.detach().reshape(-1).contiguous()
    bounds = _bounds("histc", values, None if min == max else (min, max), 1)
    if input.is_meta:
        return values.new_empty(bins)
    low, high = values.new_tensor(bounds)
    if values.itemsize >= 4 and 0 < ((high - low) * bins).item() < inf:
        return _C._count_in_bins(values, bins, *bounds).to(input.dtype)
    values = values[(values >= low) & (values <= high)]
    if low == high:  # a margin of 1 was lost to rounding
        places = _C.full_like(values, bins // 2)
    else:
        places = (values - low) * bins / (high - low)
        if not places.isfinite().all():
            low, high = low.double() / 2, high.double() / 2
            places = (values.double() / 2 - low) / (high - low) * bins
    return _tally(places.long().clamp(0, bins - 1), None, bins).to(input.dtype)


def _edges(name: str, values: Tensor, bins: int | Tensor, given: Sequence[float] | None) -> Tensor:
    if not isinstance(bins, Tensor):
        _check_bin_count(name, bins)
        low, high = _bounds(name, values, given, 0.5)
        return _C.linspace(low, high, bins + 1, dtype=values.dtype, device=values.device)
    if given is not None:
        raise TypeError(f"{name}() takes a range only with a number of bins, not with their edges")
    if bins.dim() != 1 or bins.dtype != values.dtype:
        raise RuntimeError(
            f"{name}: bin edges must be a vector of {values.dtype}, but are {bins.dtype} "
            f"with shape {list(bins.shape)}"
        )
    _check_bin_count(name, len(bins) - 1)
    return bins.detach().clone()


def _count_points(
    name: str,
    points: Tensor,
    bins: Sequence[int | Tensor],
    limits: Sequence[float] | None,
    weight: Tensor | None,
    density: bool,
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """Coordinates are along the last dimension of `points`."""
    if points.dtype not in (DTYPES["float32"], DTYPES["float64"]):
        raise NotImplementedError(f"{name}: not implemented for {points.dtype}")
    axes = points.size(-1)
    if len(bins) != axes or (limits is not None and len(limits) != 2 * axes):
        raise RuntimeError(
            f"{name}: {axes} coordinates need as many bins and twice as many range limits, "
            f"but got {len(bins)} bins and the range {limits}"
        )
    if weight is not None and (weight.dtype != points.dtype or weight.shape != points.shape[:-1]):
        raise RuntimeError(
            f"{name}: weight must be {points.dtype} with shape {list(points.shape[:-1])}, "
            f"but is {weight.dtype} with shape {list(weight.shape)}"
        )
    points = points.detach().flatten(0, -2)
    cells = points.new_zeros(len(points), dtype=DTYPES["int64"])
    is_inside = _C.ones_like(cells, dtype=DTYPES["bool"])
    volumes, all_edges = points.new_ones(()), []
    for axis, values in enumerate(points.unbind(1)):
        given = None if limits is None else limits[2 * axis : 2 * axis + 2]
        edges = _edges(name, values, bins[axis], given)
        is_inside &= (values >= edges[0]) & (values <= edges[-1])
        cells = cells * (len(edges) - 1) + _C.bucketize(values, edges[1:-1], right=True)
        volumes = volumes.unsqueeze(-1) * (edges[1:] - edges[:-1])
        all_edges.append(edges)
    if points.is_meta:
        return _C.empty_like(volumes), tuple(all_edges)
    weights = None if weight is None else weight.detach().reshape(-1)[is_inside]
    counts = _tally(cells[is_inside], weights, volumes.numel()).to(points.dtype).view(volumes.shape)
    return counts / counts.sum() / volumes if density else counts, tuple(all_edges)


@exported(out="exact")
def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor]:
    """The count or `weight` in each bin, and the bins' edges. The last bin holds both of its.

    `bins` is the edges, or a number of equal bins over `range`, by default that of the data.
    With `density`, the result integrates to 1.
    """
    weights = None if weight is None else weight.reshape(-1)
    counts, edges = _count_points(
        "histogram", input.reshape(-1, 1), [bins], range, weights, density
    )
    return _Histogram((counts, edges[0]))


@exported()
def histogramdd(
    input: Tensor,
    bins: Any,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """`histogram` of points whose coordinates are along the last dimension.

    `bins` has a count or edges for each coordinate, or is one count for all. `range` lists the
    low and high limits of each in turn.
    """
    if input.dim() < 2:
        raise RuntimeError(f"histogramdd: expected 2 or more dimensions, got {list(input.shape)}")
    if input.size(-1) > _MOST_COORDINATES:
        raise RuntimeError(
            f"histogramdd: each of {input.size(-1)} coordinates needs a dimension, and a tensor "
            f"has at most {_MOST_COORDINATES}"
        )
    each = bins if isinstance(bins, list | tuple) else [bins] * input.size(-1)
    return _Histogramdd(_count_points("histogramdd", input, each, range, weight, density))

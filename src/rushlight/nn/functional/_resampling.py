"""Resizing images, one dimension at a time."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import rushlight as torch
from rushlight import Tensor
from rushlight._composite._define import submodule_composite

__all__ = ["interpolate", "upsample", "upsample_bilinear", "upsample_nearest"]

Sizes = int | Sequence[int] | None
Factors = float | Sequence[float] | None

# The numbers of spatial dimensions that each mode takes.
_RANKS = {
    "nearest": (1, 2, 3), "nearest-exact": (1, 2, 3), "area": (1, 2, 3), "linear": (1,),
    "bilinear": (2,), "bicubic": (2,), "lanczos": (2,), "trilinear": (3,),
}  # fmt: skip
# How many pixels each filter reaches to either side.
_RADII = {"linear": 1, "bilinear": 1, "trilinear": 1, "bicubic": 2, "lanczos": 3}


class _Axis(NamedTuple):
    old: int
    new: int
    step: float  # input pixels from one output pixel to the next
    aligns_corners: bool

    def centres(self, dtype: torch.dtype) -> Tensor:
        """Where each output pixel lies, with input pixel `i` at `i`."""
        positions = torch.arange(self.new, dtype=dtype)
        return positions * self.step if self.aligns_corners else (positions + 0.5) * self.step - 0.5


def cubic_weight(distance: Tensor, slope: float = -0.75) -> Tensor:
    """Keys's cubic convolution kernel, for distances from 0 to 2."""
    near = ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
    far = ((distance - 5) * distance + 8) * distance * slope - 4 * slope
    return torch.where(distance <= 1, near, far)


def _nearest_positions(axis: _Axis, exact: bool) -> Tensor:
    # In float32, as PyTorch has it, since rounding decides between neighbours.
    positions = torch.arange(axis.new, dtype=torch.float32) + 0.5 * exact
    return (positions * axis.step).long().clamp(max=axis.old - 1)


def _taps(axis: _Axis, mode: str, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """A row of input positions, and one of weights, for each output pixel."""
    radius, centres = _RADII[mode], axis.centres(dtype)[:, None]
    if radius == 1:
        centres = centres.clamp(0, axis.old - 1)
    positions = centres.floor() + torch.arange(1 - radius, radius + 1)
    distances = (positions - centres).abs()
    weights = 1 - distances if radius == 1 else cubic_weight(distances)
    return positions.long().clamp(0, axis.old - 1), weights


def _antialiased_taps(axis: _Axis, mode: str, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The same, with the filter widened to cover all that a smaller image has to stand for."""
    stretch = max(axis.step, 1.0)
    reach = _RADII[mode] * stretch
    centres = ((torch.arange(axis.new, dtype=dtype) + 0.5) * axis.step)[:, None]
    first = (centres - reach + 0.5).long().clamp(min=0)
    end = (centres + reach + 0.5).long().clamp(max=axis.old)
    positions = first + torch.arange(2 * math.ceil(reach) + 1)
    distances = ((positions - centres + 0.5) / stretch).abs()
    if mode == "lanczos":
        weights = distances.sinc() * (distances / 3).sinc()
    else:
        weights = cubic_weight(distances, -0.5) if mode == "bicubic" else 1 - distances
    weights = weights.masked_fill((positions >= end) | (distances >= _RADII[mode]), 0)
    totals = weights.sum(1, keepdim=True)
    return positions.minimum(end - 1), weights / totals.masked_fill(totals == 0, 1)


def _weighted_sum(image: Tensor, dim: int, positions: Tensor, weights: Tensor) -> Tensor:
    along = (-1,) + (1,) * (image.dim() - dim - 1)
    terms = (
        image.index_select(dim, position) * weight.view(along)
        for position, weight in zip(positions.t(), weights.to(image.device).t(), strict=True)
    )
    return sum(terms, next(terms))


def _weighted_sum_of_bytes(image: Tensor, dim: int, positions: Tensor, weights: Tensor) -> Tensor:
    """In fixed point, with as many fractional bits as leave the weights in 16."""
    # Taps that were moved onto the border are merged before they are rounded.
    same = positions[:, :, None] == positions[:, None, :]
    weights = (same * weights[:, None, :]).sum(2).masked_fill(same.tril(-1).any(2), 0)
    largest = weights.max().item()
    bits = next((n for n in range(22) if int(0.5 + largest * 2 ** (n + 1)) >= 2**15), 22)
    whole_weights = (weights * 2**bits + 0.5 * weights.sign()).int()
    total = _weighted_sum(image, dim, positions, whole_weights)
    return ((total + 2 ** (bits - 1)) // 2**bits).clamp(0, 255).byte()


def _filter(input: Tensor, axes: list[_Axis], mode: str, antialias: bool) -> Tensor:
    is_bytes = input.dtype == torch.uint8 and len(axes) == 2
    if not is_bytes and not input.is_floating_point():
        raise NotImplementedError(f"interpolate: {mode} mode is not implemented for {input.dtype}")
    dtype = torch.float64 if is_bytes else torch.promote_types(input.dtype, torch.float32)
    image = input if is_bytes else input.to(dtype)
    combine = _weighted_sum_of_bytes if is_bytes else _weighted_sum
    for dim, axis in reversed(list(enumerate(axes, 2))):
        resamples_anyway = mode == "bicubic" and not (antialias or is_bytes) and axis.step != 1
        if axis.new != axis.old or resamples_anyway:
            taps = (_antialiased_taps if antialias else _taps)(axis, mode, dtype)
            image = combine(image, dim, *taps)
    return image.to(input.dtype, copy=image is input)


def _per_dimension(name: str, values: Any, input: Tensor) -> list[Any]:
    rank = input.dim() - 2
    if not isinstance(values, list | tuple):
        return [values] * rank
    if len(values) != rank:
        raise ValueError(
            f"interpolate: {name} {list(values)} does not have one value for each spatial "
            f"dimension of the input, {list(input.shape[2:])}"
        )
    return list(values)


def _plan_axes(
    input: Tensor, size: Sizes, scale_factor: Factors, recompute: bool, align_corners: bool
) -> list[_Axis]:
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: exactly one of size and scale_factor should be defined")
    if recompute and size is not None:
        raise ValueError("interpolate: recompute_scale_factor is not meaningful with a size")
    old = list(input.shape[2:])
    factors = [float(each) for each in _per_dimension("scale_factor", scale_factor or 0, input)]
    if size is None:
        new = [math.floor(length * factor) for length, factor in zip(old, factors, strict=True)]
    else:
        new = [operator.index(length) for length in _per_dimension("size", size, input)]
    if min(old + new + [input.size(1)]) <= 0:
        raise RuntimeError(
            f"interpolate: cannot resize shape {list(input.shape)} to {new}; only the batch may "
            "be empty"
        )

    def step(old: int, new: int, factor: float) -> float:
        if align_corners:
            return (old - 1) / (new - 1) if new > 1 else 0.0
        return 1 / factor if factor and not recompute else old / new

    return [
        _Axis(before, after, step(before, after, factor), align_corners)
        for before, after, factor in zip(old, new, factors, strict=True)
    ]


def _laid_out_like(result: Tensor, input: Tensor) -> Tensor:
    layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(input.dim())
    if layout and not input.is_contiguous() and input.is_contiguous(memory_format=layout):
        return result.contiguous(memory_format=layout)
    return result


@submodule_composite()
def interpolate(
    input: Tensor,
    size: Sizes = None,
    scale_factor: Factors = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the dimensions after the batch and the channels, to `size` or by `scale_factor`.

    The modes are nearest, nearest-exact, area, linear, bilinear, trilinear, bicubic and lanczos.
    With `align_corners` the centres of the corner pixels stay in place, rather than their edges.
    """
    if align_corners is not None and mode in _RANKS and mode not in _RADII:
        raise ValueError(f"interpolate: align_corners cannot be set in {mode} mode")
    if antialias and not (mode in ("bilinear", "bicubic", "lanczos") and input.dim() == 4):
        raise ValueError("interpolate: antialias needs a 4D input and bilinear, bicubic or lanczos")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("interpolate: lanczos mode needs antialias and takes no align_corners")
    if input.dim() - 2 not in _RANKS.get(mode, ()):
        raise NotImplementedError(
            f"interpolate: there is no {mode!r} mode for a {input.dim()}D input"
        )
    axes = _plan_axes(input, size, scale_factor, bool(recompute_scale_factor), bool(align_corners))
    if mode == "area":
        pool = getattr(torch.nn.functional, f"adaptive_avg_pool{len(axes)}d")
        return pool(input, [axis.new for axis in axes])
    if mode in _RADII:
        return _laid_out_like(_filter(input, axes, mode, antialias), input)
    image = input
    for dim, axis in reversed(list(enumerate(axes, 2))):
        image = image.index_select(dim, _nearest_positions(axis, mode == "nearest-exact"))
    return _laid_out_like(image, input)


def _warn_of_old_name(name: str) -> None:
    warnings.warn(f"nn.functional.{name} is deprecated; use interpolate", stacklevel=3)


def upsample(
    input: Tensor,
    size: Sizes = None,
    scale_factor: Factors = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """An old name for `interpolate`."""
    _warn_of_old_name("upsample")
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(input: Tensor, size: Sizes = None, scale_factor: Factors = None) -> Tensor:
    """An old name for `interpolate` in nearest mode."""
    _warn_of_old_name("upsample_nearest")
    return interpolate(input, size, scale_factor)


def upsample_bilinear(input: Tensor, size: Sizes = None, scale_factor: Factors = None) -> Tensor:
    """An old name for `interpolate` in bilinear mode, with the corners aligned."""
    _warn_of_old_name("upsample_bilinear")
    return interpolate(input, size, scale_factor, "bilinear", True)

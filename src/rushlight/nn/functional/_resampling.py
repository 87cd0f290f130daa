"""Resizing images, one dimension at a time."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _resize_by_taps, _resize_linear, _resize_nearest, adaptive_avg_pool
from rushlight._composite._shared import laid_out_like
from rushlight._core.define import submodule_composite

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


# The old and the new size, and the input pixels from one output pixel to the next.
_Axis = tuple[int, int, float]


def cubic_weight(distance: Tensor, slope: float = -0.75) -> Tensor:
    """Keys's cubic convolution kernel, for distances from 0 to 2."""
    near = ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
    far = ((distance - 5) * distance + 8) * distance * slope - 4 * slope
    return torch.where(distance <= 1, near, far)


def _taps(axis: _Axis, mode: str, align_corners: bool, **options: Any) -> tuple[Tensor, Tensor]:
    """A row of input positions, and one of weights, for each output pixel."""
    (old, new, step), radius = axis, _RADII[mode]
    pixels = torch.arange(new, **options)[:, None]
    centres = pixels * step if align_corners else (pixels + 0.5) * step - 0.5
    if radius == 1:
        centres = centres.clamp(0, old - 1)
    positions = centres.floor() + torch.arange(1 - radius, radius + 1, device=centres.device)
    distances = (positions - centres).abs()
    weights = 1 - distances if radius == 1 else cubic_weight(distances)
    return positions.long().clamp(0, old - 1), weights


def _antialiased_taps(axis: _Axis, mode: str, **options: Any) -> tuple[Tensor, Tensor]:
    """The same, with the filter widened to cover all that a smaller image has to stand for."""
    old, new, step = axis
    stretch = max(step, 1.0)
    reach = _RADII[mode] * stretch
    centres = ((torch.arange(new, **options) + 0.5) * step)[:, None]
    first = (centres - reach + 0.5).long().clamp(min=0)
    end = (centres + reach + 0.5).long().clamp(max=old)
    positions = first + torch.arange(2 * math.ceil(reach) + 1, device=first.device)
    distances = ((positions - centres + 0.5) / stretch).abs()
    if mode == "lanczos":
        weights = distances.sinc() * (distances / 3).sinc()
    else:
        weights = cubic_weight(distances, -0.5) if mode == "bicubic" else 1 - distances
    weights = weights.masked_fill((positions >= end) | (distances >= _RADII[mode]), 0)
    totals = weights.sum(1, keepdim=True)
    return positions.minimum(end - 1), weights / totals.masked_fill(totals == 0, 1)


def _weighted_sum_of_bytes(image: Tensor, dim: int, positions: Tensor, weights: Tensor) -> Tensor:
    """In fixed point, with as many fractional bits as leave the weights in 16."""
    # Taps that were moved onto the border are merged before they are rounded.
    slots = positions - positions[:, :1]
    weights = torch.zeros_like(weights).scatter_add_(1, slots, weights)
    steps = torch.arange(slots.size(1), device=slots.device)
    positions = (positions[:, :1] + steps).minimum(positions[:, -1:])
    largest = 1.0 if weights.is_meta else weights.max().item()
    bits = next((n for n in range(22) if int(0.5 + largest * 2 ** (n + 1)) >= 2**15), 22)
    whole_weights = (weights * 2**bits + 0.5 * weights.sign()).int()
    total = _resize_by_taps(image, dim, positions, whole_weights)
    return ((total + 2 ** (bits - 1)) // 2**bits).clamp(0, 255).byte()


def _filter(
    input: Tensor, axes: list[_Axis], mode: str, align_corners: bool, antialias: bool
) -> Tensor:
    is_bytes = input.dtype is torch.uint8 and len(axes) == 2
    if not is_bytes and not input.is_floating_point():
        raise NotImplementedError(f"interpolate: {mode} mode is not implemented for {input.dtype}")
    dtype = torch.float64 if is_bytes or input.dtype is torch.float64 else torch.float32
    image = input if is_bytes else input.to(dtype)
    combine = _weighted_sum_of_bytes if is_bytes else _resize_by_taps
    options = {"dtype": dtype, "device": input.device}
    is_plain = not (antialias or is_bytes)
    for dim in range(len(axes) + 1, 1, -1):
        old, new, step = axis = axes[dim - 2]
        if new == old and not (mode == "bicubic" and is_plain and step != 1):
            continue
        if is_plain and mode != "bicubic":
            image = _resize_linear(image, dim, new, step, align_corners)
        elif antialias:
            image = combine(image, dim, *_antialiased_taps(axis, mode, **options))
        else:
            image = combine(image, dim, *_taps(axis, mode, align_corners, **options))
    return image.to(input.dtype, copy=image is input)


def _per_dimension(name: str, values: Any, input: Tensor) -> list[Any]:
    rank = input.dim() - 2
    if not isinstance(values, (list, tuple)):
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
    name, wanted = ("scale_factor", scale_factor) if size is None else ("size", size)
    axes = []
    for dim, value in enumerate(_per_dimension(name, wanted, input), 2):
        old = input.size(dim)
        new = math.floor(old * float(value)) if size is None else operator.index(value)
        if old == 0 or new <= 0 or input.size(1) == 0:
            raise RuntimeError(
                f"interpolate: cannot resize shape {list(input.shape)} with {name} {wanted}; only "
                "the batch may be empty"
            )
        if align_corners:
            step = (old - 1) / (new - 1) if new > 1 else 0.0
        else:
            step = 1 / float(value) if size is None and not recompute else old / new
        axes.append((old, new, step))
    return axes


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
        return adaptive_avg_pool(input, len(axes), [new for _, new, _ in axes])
    if mode in _RADII:
        return laid_out_like(_filter(input, axes, mode, bool(align_corners), antialias), input)
    image, dim = input, input.dim()
    for _, new, step in reversed(axes):
        dim -= 1
        image = _resize_nearest(image, dim, new, step, mode == "nearest-exact")
    return laid_out_like(image, input)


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

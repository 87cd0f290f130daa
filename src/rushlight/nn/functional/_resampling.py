"""Resizing images, one dimension at a time."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import rushlight as torch
from rushlight import Tensor
from rushlight._C import (
    _resize_filtered,
    _resize_nearest,
    _resize_planes_nearest,
    adaptive_avg_pool,
)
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


def _in_cheapest_order(axes: list[_Axis]) -> list[int]:
    """The dimensions. The last costs most for each pixel, so it goes when there are fewest."""
    dims = [len(axes) + 1]
    for dim in range(len(axes), 1, -1):
        old, new, _ = axes[dim - 2]
        dims.insert(0 if new < old else len(dims), dim)
    return dims


def _filter(
    input: Tensor, axes: list[_Axis], mode: str, align_corners: bool, antialias: bool
) -> Tensor:
    is_bytes = input.dtype is torch.uint8 and len(axes) == 2
    if not is_bytes and not input.is_floating_point():
        raise NotImplementedError(f"interpolate: {mode} mode is not implemented for {input.dtype}")
    image = input if is_bytes or input.dtype is torch.float64 else input.float()
    always_filters = mode == "bicubic" and not (antialias or is_bytes)
    # Bytes are rounded after each dimension, so their order is fixed.
    for dim in (3, 2) if is_bytes else _in_cheapest_order(axes):
        old, new, step = axes[dim - 2]
        if new != old or (always_filters and step != 1):
            image = _resize_filtered(image, dim, new, step, _RADII[mode], align_corners, antialias)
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
    image, exact = input, mode == "nearest-exact"
    if len(axes) > 1:
        image = _resize_planes_nearest(image, *axes[-2][1:], *axes[-1][1:], exact)
    if len(axes) != 2:
        image = _resize_nearest(image, 2, *axes[0][1:], exact)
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

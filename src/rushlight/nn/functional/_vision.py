"""Warping images, and moving pixels between channels and space."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Sequence

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _resize_by_taps
from rushlight._core.define import submodule_composite

from ._resampling import cubic_weight, interpolate, upsample, upsample_bilinear, upsample_nearest

__all__ = [
    "affine_grid", "channel_shuffle", "grid_sample", "interpolate", "native_channel_shuffle",
    "pixel_shuffle", "pixel_unshuffle", "upsample", "upsample_bilinear", "upsample_nearest",
]  # fmt: skip

pixel_shuffle = torch.pixel_shuffle
pixel_unshuffle = torch.pixel_unshuffle
channel_shuffle = torch.channel_shuffle
native_channel_shuffle = torch.native_channel_shuffle


def _aligns_corners(operation: str, align_corners: bool | None) -> bool:
    if align_corners is None:
        warnings.warn(
            f"{operation}: align_corners was not given, and is taken as False", stacklevel=3
        )
    return bool(align_corners)


def _fold_into_image(position: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    if padding_mode == "zeros":
        return position
    if padding_mode == "reflection":
        low, span = (0.0, size - 1) if align_corners else (-0.5, size)
        phase = (position - low).abs().fmod(2 * span or 1)
        position = torch.where(phase < span, phase, 2 * span - phase) + low
    # A position on the border gets no gradient, like those beyond it.
    return torch.where(position > 0, position, 0).masked_fill(position >= size - 1, size - 1)


def _taps_around(
    coordinate: Tensor, size: int, mode: str, padding_mode: str, align_corners: bool
) -> list[tuple[Tensor, Tensor]]:
    """The pixels along one dimension that a coordinate in [-1, 1] reads, each with its weight."""
    position = (
        (coordinate + 1) / 2 * (size - 1) if align_corners else ((coordinate + 1) * size - 1) / 2
    )
    if mode != "bicubic":
        position = _fold_into_image(position, size, padding_mode, align_corners)
    if mode == "nearest":
        # The weight is a constant that keeps the grid in the graph, with a gradient of zero.
        one = position.masked_fill(position.new_ones((), dtype=torch.bool), 1)
        return [(position.detach().double().round(), one)]
    left = position.detach().floor()
    fraction = position - left
    if mode == "bilinear":
        return [(left, 1 - fraction), (left + 1, fraction)]
    distances = (1 + fraction, fraction, 1 - fraction, 2 - fraction)
    return [
        (_fold_into_image(left + shift, size, padding_mode, align_corners), cubic_weight(distance))
        for shift, distance in enumerate(distances, -1)
    ]


def _check_sampling(input: Tensor, grid: Tensor, mode: str, padding_mode: str) -> None:
    if mode not in ("bilinear", "nearest", "bicubic"):
        raise ValueError(f"grid_sample: mode must be bilinear, nearest or bicubic, not {mode!r}")
    if padding_mode not in ("zeros", "border", "reflection"):
        raise ValueError(
            f"grid_sample: padding_mode must be zeros, border or reflection, not {padding_mode!r}"
        )
    rank = input.dim() - 2
    is_image = rank in ((2,) if mode == "bicubic" else (2, 3)) and 0 not in input.shape[2:]
    if (
        not is_image
        or grid.dim() != input.dim()
        or (len(grid), grid.size(-1)) != (len(input), rank)
    ):
        raise RuntimeError(
            f"grid_sample: an input of shape {list(input.shape)} cannot be sampled in {mode} mode "
            f"on a grid of shape {list(grid.shape)}"
        )
    if input.dtype != grid.dtype or not input.is_floating_point():
        raise RuntimeError(
            f"grid_sample: expected one floating dtype, but got {input.dtype} and {grid.dtype}"
        )


@submodule_composite(autocast="float32")
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Read a batch of images or volumes at the (x, y) or (x, y, z) points of `grid`.

    Coordinates run from -1 to 1 across the image, and `padding_mode` says what lies outside it.
    """
    _check_sampling(input, grid, mode, padding_mode)
    aligned = _aligns_corners("grid_sample", align_corners)
    dtype, sizes = torch.promote_types(input.dtype, torch.float32), input.shape[2:]
    # Every position outside the image reads the zero that follows its pixels.
    pixels, outside = torch.constant_pad_nd(input.flatten(2).to(dtype), (0, 1)), math.prod(sizes)
    # Rounding chooses the nearest pixel, so there it is done in the grid's own dtype.
    points = grid if mode == "nearest" else grid.to(dtype)
    coordinates = points.flatten(1, -2)[:, None].unbind(-1)[::-1]
    taps = [
        _taps_around(coordinate, size, mode, padding_mode, aligned)
        for coordinate, size in zip(coordinates, sizes, strict=True)
    ]
    terms = []
    for corner in itertools.product(*taps):
        index = torch.zeros_like(coordinates[0], dtype=torch.int64)
        inside = torch.ones_like(index, dtype=torch.bool)
        for (position, _), size in zip(corner, sizes, strict=True):
            inside = inside & (position >= 0) & (position < size)
            index = index * size + position.masked_fill(~inside, 0).long()
        values = pixels.take_along_dim(index.masked_fill(~inside, outside), 2)
        terms.append(values * math.prod(weight for _, weight in corner))
    return sum(terms[1:], terms[0]).unflatten(2, grid.shape[1:-1]).to(input.dtype)


@submodule_composite(autocast="lower")
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid on which `grid_sample` applies a batch of affine maps, for an output of `size`."""
    aligned, rank = _aligns_corners("affine_grid", align_corners), len(size) - 2
    if not theta.is_floating_point():
        raise ValueError(f"affine_grid: theta must be floating point, not {theta.dtype}")
    if rank not in (2, 3):
        raise NotImplementedError(f"affine_grid only supports 4D and 5D sizes, not {list(size)}")
    if theta.shape[1:] != (rank, rank + 1) or min(size) <= 0:
        raise ValueError(
            f"affine_grid: expected positive sizes and a batch of {rank}x{rank + 1} matrices, "
            f"but got size {list(size)} and theta of shape {list(theta.shape)}"
        )
    if len(theta) != size[0]:
        raise RuntimeError(f"affine_grid: got {len(theta)} matrices for a batch of {size[0]}")

    # Each coordinate is a sum of a term for each axis. Taps keep their weights to themselves, where
    # a product with the points would save them and so allow only one backward pass.
    columns = theta.mT.to(torch.promote_types(theta.dtype, torch.float32))
    grid = columns[:, rank].view(size[0], *[1] * rank, rank)
    for axis, count in enumerate(reversed(size[2:])):
        edge = float(count > 1) if aligned else (count - 1) / count
        centres = torch.linspace(-edge, edge, count, dtype=theta.dtype, device=theta.device)[
            :, None
        ]
        term = _resize_by_taps(
            columns, 1, torch.full((count, 1), axis, device=theta.device), centres
        )
        grid = grid + term.view(size[0], *[1] * (rank - 1 - axis), count, *[1] * axis, rank)
    return grid.contiguous().to(theta.dtype)

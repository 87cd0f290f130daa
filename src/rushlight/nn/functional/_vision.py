"""Warping images, and moving pixels between channels and space."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _sample_at_points, _spread_by_weights
from rushlight._core.define import submodule_composite
from rushlight._dispatch.decompositions.warping import MODES, PADDING_MODES, sample_at_points

from ._resampling import interpolate, upsample, upsample_bilinear, upsample_nearest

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


def _check_sampling(input: Tensor, grid: Tensor, mode: str, padding_mode: str) -> None:
    if mode not in MODES:
        raise ValueError(f"grid_sample: mode must be bilinear, nearest or bicubic, not {mode!r}")
    if padding_mode not in PADDING_MODES:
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
    options = MODES.index(mode), PADDING_MODES.index(padding_mode), aligned
    if input.dtype.itemsize >= 4:
        return _sample_at_points(input, grid, *options)
    if mode == "nearest":
        # Rounding chooses the nearest pixel, and the kernels have no half precision to round in.
        return sample_at_points(input, grid, *options)
    return _sample_at_points(input.float(), grid.float(), *options).to(input.dtype)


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

    # Each coordinate is a sum of a term for each axis. A product with the points would save them,
    # and so allow only one backward pass.
    columns = theta.mT.to(torch.promote_types(theta.dtype, torch.float32))
    grid = columns[:, rank].view(size[0], *[1] * rank, rank)
    for axis, count in enumerate(reversed(size[2:])):
        edge = float(count > 1) if aligned else (count - 1) / count
        centres = torch.linspace(-edge, edge, count, dtype=theta.dtype, device=theta.device)
        term = _spread_by_weights(columns.narrow(1, axis, 1), 1, centres)
        grid = grid + term.view(size[0], *[1] * (rank - 1 - axis), count, *[1] * axis, rank)
    return grid.contiguous().to(theta.dtype)

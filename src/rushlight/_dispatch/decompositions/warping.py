"""Reading images at given points."""

from __future__ import annotations

import itertools
import math

from ... import _C
from ..._C import Tensor
from ..._core.constants import NAMED

# In the order of their numbers.
MODES = ("bilinear", "nearest", "bicubic")
PADDING_MODES = ("zeros", "border", "reflection")


def _cubic_weight(distance: Tensor) -> Tensor:
    """Keys's kernel with a slope of -0.75, for distances from 0 to 2."""
    near = (1.25 * distance - 2.25) * distance * distance + 1
    far = ((distance - 5) * distance + 8) * distance * -0.75 + 3
    return _C.where(distance <= 1, near, far)


def _fold_into_image(position: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    if padding_mode == "zeros":
        return position
    if padding_mode == "reflection":
        low, span = (0.0, size - 1) if align_corners else (-0.5, size)
        phase = (position - low).abs().fmod(2 * span or 1)
        position = _C.where(phase < span, phase, 2 * span - phase) + low
    # A position on the border gets no gradient, like those beyond it.
    return _C.where(position > 0, position, 0).masked_fill(position >= size - 1, size - 1)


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
        one = position.masked_fill(position.new_ones((), dtype=NAMED["bool"]), 1)
        return [(position.detach().double().round(), one)]
    left = position.detach().floor()
    fraction = position - left
    if mode == "bilinear":
        return [(left, 1 - fraction), (left + 1, fraction)]
    distances = (1 + fraction, fraction, 1 - fraction, 2 - fraction)
    return [
        (_fold_into_image(left + shift, size, padding_mode, align_corners), _cubic_weight(distance))
        for shift, distance in enumerate(distances, -1)
    ]


def sample_at_points(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    mode, padding = MODES[interpolation_mode], PADDING_MODES[padding_mode]
    dtype, sizes = _C.promote_types(input.dtype, NAMED["float32"]), input.shape[2:]
    # Every position outside the image reads the zero that follows its pixels.
    pixels, outside = _C.constant_pad_nd(input.flatten(2).to(dtype), (0, 1)), math.prod(sizes)
    # Rounding chooses the nearest pixel, so there it is done in the grid's own dtype.
    points = grid if mode == "nearest" else grid.to(dtype)
    coordinates = points.flatten(1, -2)[:, None].unbind(-1)[::-1]
    taps = [
        _taps_around(coordinate, size, mode, padding, align_corners)
        for coordinate, size in zip(coordinates, sizes, strict=True)
    ]
    terms = []
    for corner in itertools.product(*taps):
        index = _C.zeros_like(coordinates[0], dtype=NAMED["int64"])
        inside = _C.ones_like(index, dtype=NAMED["bool"])
        for (position, _), size in zip(corner, sizes, strict=True):
            inside = inside & (position >= 0) & (position < size)
            index = index * size + position.masked_fill(~inside, 0).long()
        values = pixels.take_along_dim(index.masked_fill(~inside, outside), 2)
        terms.append(values * math.prod(weight for _, weight in corner))
    return sum(terms[1:], terms[0]).unflatten(2, grid.shape[1:-1]).to(input.dtype)

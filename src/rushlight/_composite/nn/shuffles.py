"""Moving an image's values between its channels, and between channels and space."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.constants import NAMED
from ..._core.define import exported
from .._shared import laid_out_like


def _check_shuffle(operation: str, input: Tensor, factor: int) -> None:
    if input.dim() < 3 or factor <= 0:
        raise RuntimeError(
            f"{operation} expects at least 3 dimensions and a positive factor, "
            f"but got shape {list(input.shape)} and factor {factor}"
        )


def _check_divides(operation: str, divisor: int, size: int, what: str) -> None:
    if size % divisor:
        raise RuntimeError(f"{operation}: the {what}, {size}, must be divisible by {divisor}")


def _copied_as(shuffled: Tensor, shape: tuple[int, ...], input: Tensor) -> Tensor:
    result = _C.clone(shuffled, memory_format=NAMED["contiguous_format"]).view(shape)
    return laid_out_like(result, input)


@exported()
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Turn each group of `r * r` channels into one channel that is `r` times as high and wide."""
    factor = upscale_factor
    _check_shuffle("pixel_shuffle", input, factor)
    *batch, channels, height, width = input.shape
    _check_divides("pixel_shuffle", factor**2, channels, "number of channels")
    channels //= factor**2
    blocks = input.unflatten(-3, (channels, factor, factor)).movedim((-4, -3), (-3, -1))
    return _copied_as(blocks, (*batch, channels, height * factor, width * factor), input)


@exported()
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    factor = downscale_factor
    _check_shuffle("pixel_unshuffle", input, factor)
    *batch, channels, height, width = input.shape
    _check_divides("pixel_unshuffle", factor, height, "height")
    _check_divides("pixel_unshuffle", factor, width, "width")
    height, width = height // factor, width // factor
    blocks = input.reshape(*batch, channels, height, factor, width, factor)
    return _copied_as(
        blocks.movedim((-3, -1), (-4, -3)), (*batch, channels * factor**2, height, width), input
    )


@exported()
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Divide the channels into `groups` runs, and take one from each run in turn."""
    _check_shuffle("channel_shuffle", input, groups)
    _check_divides("channel_shuffle", groups, input.size(1), "number of channels")
    runs = input.unflatten(1, (groups, input.size(1) // groups))
    return _copied_as(runs.transpose(1, 2), input.shape, input)

"""Pooling over the last `rank` dimensions, which `nn.functional` spells once for each rank."""

from __future__ import annotations

from functools import partial

from .._declare import Ints, Kind, Tensor, native

private = partial(native, public=False, method=False, kind=Kind.Opaque)


@private()
def max_pool(
    input: Tensor,
    rank: int,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
) -> tuple[Tensor, Tensor]:
    """The greatest element of each window, and its index in the flattened channel."""


@private(linear=("input",))
def avg_pool(
    input: Tensor,
    rank: int,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    """The mean of each window."""


@private()
def adaptive_max_pool(input: Tensor, rank: int, output_size: Ints) -> tuple[Tensor, Tensor]:
    """`max_pool` over windows that cut each channel into `output_size` parts."""


@private(linear=("input",))
def adaptive_avg_pool(input: Tensor, rank: int, output_size: Ints) -> Tensor:
    """`avg_pool` over windows that cut each channel into `output_size` parts."""

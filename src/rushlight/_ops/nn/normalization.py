"""Layers that standardise their input. The `cudnn_*` arguments permit what a CPU has none of."""

from __future__ import annotations

from functools import partial

from .._declare import DECOMPOSITIONS, Ints, Kind, Tensor, native

layer = partial(native, method=False, decomposition=f"{DECOMPOSITIONS}.norms")


@layer(kind=Kind.Leading, rank=1, unmapped=("weight", "bias"))
def layer_norm(
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    """`(input - mean) / sqrt(variance + eps) * weight + bias` over the last dimensions.

    Those have `normalized_shape`, as do `weight` and `bias`. The variance is the biased one.
    """


@layer(kind=Kind.Leading, rank=1, unmapped=("weight",))
def rms_norm(
    input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """`input / sqrt(mean(input ** 2) + eps) * weight` over the last dimensions.

    `eps` defaults to the precision of float64 for float64, and otherwise to that of float32.
    """


@layer(kind=Kind.Opaque)
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    """Standardise each group of channels of each sample, then scale and shift each channel."""


@layer(kind=Kind.Opaque, writes=("running_mean", "running_var"))
def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """`nn.functional.batch_norm`, with the arguments in another order."""


@layer(kind=Kind.Opaque, writes=("running_mean", "running_var"))
def instance_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """`nn.functional.instance_norm`, with the arguments in another order."""

"""Combinations of log-gammas that stay accurate where the log-gammas themselves are huge."""

from __future__ import annotations

from .._declare import Operand, Scalar, Tensor
from .._symbols import lanewise
from ._statistical import formula

KERNEL_HEADERS = ["simd/stirling.h"]


@formula
def gamma_remainder(input: Tensor, order: Scalar) -> Tensor:
    """The derivative of this order of `lgamma(x) - x * log(x) + x`, at a positive `x`."""
    return lanewise.gamma_remainder(input, order)


gamma_remainder.derivative(
    input=lambda grad, input, order: grad * lanewise.gamma_remainder(input, order + 1)
)


def _change(start: Tensor, end: Tensor, order: int) -> Tensor:
    return lanewise.gamma_remainder(end, order) - lanewise.gamma_remainder(start, order)


@formula
def beta_remainder(a: Tensor, b: Tensor) -> Tensor:
    """`log_beta`, with `gamma_remainder` in place of each `lgamma`."""
    return lanewise.beta_remainder(a, b)


beta_remainder.derivative(
    a=lambda grad, a, b: grad * _change(a + b, a, 1),
    b=lambda grad, a, b: grad * _change(a + b, b, 1),
)


@formula
def log_beta(a: Operand, b: Operand) -> Tensor:
    """`lgamma(a) + lgamma(b) - lgamma(a + b)`."""
    return lanewise.log_beta(a, b)


log_beta.derivative(
    a=lambda grad, a, b: -grad * lanewise.digamma_gap(a, b),
    b=lambda grad, a, b: -grad * lanewise.digamma_gap(b, a),
)


@formula
def digamma_gap(input: Operand, step: Operand) -> Tensor:
    """`digamma(input + step) - digamma(input)`."""
    return lanewise.digamma_gap(input, step)


digamma_gap.derivative(
    input=lambda grad, input, step: (
        grad * (_change(input, input + step, 2) - step / (input + step) / input)
    ),
    step=lambda grad, input, step: (
        grad * (lanewise.gamma_remainder(input + step, 2) + 1 / (input + step))
    ),
)


@formula
def gamma_entropy(shape: Tensor) -> Tensor:
    """The entropy of a gamma distribution of rate 1."""
    return lanewise.gamma_entropy(shape)


gamma_entropy.derivative(
    shape=lambda grad, shape: grad * (1 / shape + (1 - shape) * lanewise.gamma_remainder(shape, 2))
)


@formula
def shape_divergence(ours: Tensor, theirs: Tensor) -> Tensor:
    """The divergence of two gamma distributions that have these shapes and the same mean."""
    return lanewise.shape_divergence(ours, theirs)


shape_divergence.derivative(
    ours=lambda grad, ours, theirs: grad * ((ours - theirs) * lanewise.gamma_remainder(ours, 2)),
    theirs=lambda grad, ours, theirs: grad * _change(ours, theirs, 1),
)

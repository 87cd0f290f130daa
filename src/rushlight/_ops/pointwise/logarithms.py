"""Logarithms in other bases, and sums and products that involve one."""

from __future__ import annotations

from functools import partial
from math import inf, log, nan

from .._declare import (
    FLOATING,
    INEXACT,
    Operand,
    Tensor,
    pointwise,
)
from .._symbols import declared, pick, seldom, vector
from ._pointwise_kinds import EITHER, analytic, private, real_slope, real_valued, slope

KERNEL_HEADERS = ["simd/complex_math.h", "simd/math.h", "simd/representation.h"]
WIDE_KERNELS = True

summing = partial(pointwise, inplace=False)
where = vector.where


@analytic()
def exp2(input: Tensor) -> Tensor:
    """`2 ** input`."""
    return input.exp2()


exp2.derivative(input=lambda grad, result: grad * result.conj() * log(2))


@analytic()
def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return input.log2()


log2.derivative(input=lambda grad, input: grad / (input.conj() * log(2)))


@analytic()
def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return input.log10()


log10.derivative(input=lambda grad, input: grad / (input.conj() * log(10)))


def _minus_distance(input: Tensor, other: Tensor) -> Tensor:
    # Equal infinities have no difference to subtract.
    return where(input == other, 0, -(input - other).abs())


# `input - other`, for logarithms: zero is no share of anything, and infinity is all of itself.
@slope()
def log_share(input: Tensor, other: Tensor) -> Tensor:
    return where(input == -inf, input, where(input == other, 0, input - other))


log_share.derivative(input=lambda grad: grad, other=lambda grad: -grad)


@summing(categories=INEXACT)
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow or underflow on the way."""
    of_reals = input.maximum(other) + _minus_distance(input, other).exp().log1p()
    return pick(of_reals, complex=input.logaddexp(other))


logaddexp.derivative(
    input=lambda grad, input, other: grad * declared.log_share(input, other).sigmoid().conj(),
    other=lambda grad, input, other: grad * declared.log_share(other, input).sigmoid().conj(),
)


@summing(categories=FLOATING)
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """`log2(2 ** input + 2 ** other)`, without overflow or underflow on the way."""
    return input.maximum(other) + _minus_distance(input, other).exp2().log1p() / log(2)


logaddexp2.derivative(
    input=lambda grad, input, other: grad * (declared.log_share(input, other) * log(2)).sigmoid(),
    other=lambda grad, input, other: grad * (declared.log_share(other, input) * log(2)).sigmoid(),
)


def _unless_flat(grad: Tensor, input: Tensor, other: Tensor, is_singular: Tensor) -> Tensor:
    """`other`, or 1 where its singularity is multiplied by zero.

    Replacing the argument, and not the result, keeps NaN out of the higher derivatives too.
    """
    return where(is_singular & ((input == 0) | (grad == 0)), 1, other)


@real_valued(needs_tensor=EITHER)
def xlogy(input: Operand, other: Operand) -> Tensor:
    """`input * log(other)`, or 0 where `input` is 0 and `other` is not NaN."""
    return where((input == 0) & (other == other), 0, input * other.log())


xlogy.derivative(
    input=lambda grad, input, other: grad * _unless_flat(grad, input, other, other <= 0).log(),
    other=lambda grad, input, other: grad * input / _unless_flat(grad, input, other, other == 0),
)


@private(needs_tensor=EITHER)
def xlog1py(input: Operand, other: Operand) -> Tensor:
    """`input * log1p(other)`, or 0 where `input` is 0 and `other` is not NaN."""
    return where((input == 0) & (other == other), 0, input * other.log1p())


xlog1py.derivative(
    input=lambda grad, input, other: (
        grad * where((other <= -1) & ((input == 0) | (grad == 0)), 0, other).log1p()
    ),
    other=lambda grad, input, other: (
        grad * input / _unless_flat(grad, input, other + 1, other == -1)
    ),
)


@private()
def entr(input: Tensor) -> Tensor:
    """`-input * log(input)`, which is 0 at 0 and minus infinity below."""
    return where(input < 0, -inf, where(input == 0, 0, -input * input.log()))


entr.derivative(
    input=lambda grad, input: -grad * (1 + where((input == 0) & (grad == 0), 1, input).log())
)


@private(name="_logit", node_name="LogitBackward0")
def log_odds(input: Tensor) -> Tensor:
    """`log(input / (1 - input))`."""
    # log1p of the odds less one is accurate near even odds, and each half has its own sign.
    centred = input + input - 1
    size = (centred.abs() / input.minimum(1 - input)).log1p()
    return seldom(input < 1e-20, input.log(), size.copysign(centred))


@real_slope()
def log_odds_slope(input: Tensor) -> Tensor:
    return where((input < 0) | (input > 1), nan, 1 / (input * (1 - input)))


log_odds_slope.derivative(
    input=lambda grad, input, result: grad * (2 * input - 1) * result * result
)
log_odds.derivative(input=lambda grad, input: grad * declared.log_odds_slope(input))

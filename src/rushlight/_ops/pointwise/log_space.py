"""Terms with a logarithm in them that keep their limits at zero and their digits near one."""

from __future__ import annotations

from math import inf, log

from .._declare import Operand, Scalar, Tensor
from .._symbols import lanewise, vector
from ._statistical import formula, nonzero, over, times, where

KERNEL_HEADERS = ["simd/log_space.h", "simd/stirling.h"]


@formula
def weighted_log(weight: Operand, logarithm: Operand) -> Tensor:
    """`weight * logarithm`, or 0 where there is no weight on an infinity."""
    return times(weight, logarithm)


weighted_log.derivative(
    weight=lambda grad, weight, logarithm: (
        grad * where((logarithm.abs() == inf) & ((weight == 0) | (grad == 0)), 0, logarithm)
    ),
    logarithm=lambda grad, weight: grad * weight,
)


@formula
def log_of_chance(chance: Tensor) -> Tensor:
    """`log(chance)`, which passes no gradient where it is minus infinity."""
    return chance.log()


log_of_chance.derivative(chance=lambda grad, chance: over(grad, chance))


@formula
def log1mexp(input: Tensor) -> Tensor:
    """`log(1 - exp(input))`, for an input that is not positive."""
    return where(input > -log(2), (-input.expm1()).log(), (-input.exp()).log1p())


log1mexp.derivative(input=lambda grad, input: grad * over(input.exp(), input.expm1()))


@formula
def log_exprel(input: Tensor, order: Scalar) -> Tensor:
    """The derivative of this order of `log(expm1(input) / input)`, which is smooth at zero."""
    return lanewise.log_exprel(input, order)


log_exprel.derivative(input=lambda grad, input, order: grad * lanewise.log_exprel(input, order + 1))


@formula
def log_ratio(top: Operand, bottom: Operand) -> Tensor:
    """`log(top / bottom)`."""
    return vector.log_ratio(top, bottom)


log_ratio.derivative(
    top=lambda grad, top: over(grad, top), bottom=lambda grad, bottom: -grad / bottom
)


@formula
def share_of(part: Operand, other: Operand) -> Tensor:
    """`part / (part + other)`, whose slope as a plain quotient would cancel near one."""
    return part / (part + other)


share_of.derivative(
    part=lambda grad, part, other: grad * (other / (part + other)) / (part + other),
    other=lambda grad, part, other: -grad * (part / (part + other)) / (part + other),
)


@formula
def ratio_excess(top: Operand, bottom: Operand) -> Tensor:
    """`r - 1 - log(r)` for `r = top / bottom`."""
    return vector.ratio_excess(top, bottom)


ratio_excess.derivative(
    top=lambda grad, top, bottom: (
        grad * ((top - bottom) / top.maximum(bottom) / top.minimum(bottom))
    ),
    bottom=lambda grad, top, bottom: grad * ((bottom - top) / bottom / bottom),
)


@formula
def deviance(count: Operand, mean: Operand) -> Tensor:
    """`count * log(count / mean) + mean - count`, the divergence of two Poisson distributions."""
    return vector.deviance(count, mean)


def _is_either_zero(count: Tensor, mean: Tensor) -> Tensor:
    return (count == 0) | (mean == 0)


deviance.derivative(
    count=lambda grad, count, mean: (
        where(_is_either_zero(count, mean), 0, grad)
        * vector.log_ratio(nonzero(count), nonzero(mean))
    ),
    mean=lambda grad, count, mean: grad * where(mean == 0, 1, over(mean - count, mean)),
)


@formula
def relative_entropy(chance: Tensor, log_other: Operand) -> Tensor:
    """`chance * (log(chance) - log_other)`, which is flat and zero at a chance of zero."""
    return times(chance, nonzero(chance).log() - log_other)


relative_entropy.derivative(
    chance=lambda grad, chance, log_other: (
        grad
        * where(
            (chance == 0) | (grad == 0) & (log_other == -inf),
            0,
            nonzero(chance).log() + 1 - log_other,
        )
    ),
    log_other=lambda grad, chance: -grad * chance,
)


def _weighted_gap(log_chance: Tensor, log_other: Tensor) -> Tensor:
    """`exp(log_chance) * (log_chance - log_other)`, or 0 where that would not be finite."""
    chance = log_chance.exp()
    return chance * where((chance == 0) | (log_other == -inf), 0, log_chance - log_other)


def _unless_impossible(log_chance: Tensor, log_other: Tensor, divergence: Tensor) -> Tensor:
    # A chance that only underflows is still more than none.
    result = where((log_other == -inf) & (log_chance > -inf), inf, divergence)
    return where(log_other == log_other, result, log_other)


@formula
def relative_entropy_of_logs(log_chance: Tensor, log_other: Operand) -> Tensor:
    """`relative_entropy` of `exp(log_chance)`."""
    return _unless_impossible(log_chance, log_other, _weighted_gap(log_chance, log_other))


relative_entropy_of_logs.derivative(
    log_chance=lambda grad, log_chance, log_other: (
        grad * (_weighted_gap(log_chance, log_other) + log_chance.exp())
    ),
    log_other=lambda grad, log_chance: -grad * log_chance.exp(),
)


@formula
def deviance_of_logs(log_count: Operand, log_mean: Operand) -> Tensor:
    """`deviance` of two exponentials. Over two distributions, it sums to their divergence."""
    gap, count = log_mean - log_count, log_count.exp()
    far = _weighted_gap(log_count, log_mean) + (log_mean.exp() - count)
    near = count * (gap.expm1() - gap).maximum(0)
    return _unless_impossible(log_count, log_mean, where(gap.abs() < 1, near, far))


deviance_of_logs.derivative(
    log_count=lambda grad, log_count, log_mean: grad * _weighted_gap(log_count, log_mean),
    log_mean=lambda grad, log_count, log_mean: grad * (log_mean.exp() - log_count.exp()),
)

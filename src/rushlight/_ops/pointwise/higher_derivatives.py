"""Derivatives of any order of the functions whose recurrences cancel, at zero or in a tail."""

from __future__ import annotations

from .._declare import Mask, Scalar, Tensor
from .._symbols import lanewise, vector
from ._pointwise_kinds import real_slope

KERNEL_HEADERS = ["simd/higher_derivatives.h"]

# `Function` in csrc/simd/higher_derivatives.cpp.
I0, I1, I0E, I1E, ERFCX, LOG_NDTR, SINC = range(7)


@real_slope()
def nth_derivative(input: Tensor, function: Scalar, order: Scalar) -> Tensor:
    return lanewise.nth_derivative(input, function, order)


# The same, from a quick estimate wherever that is sound.
@real_slope()
def estimated_derivative(
    input: Tensor, function: Scalar, order: Scalar, estimate: Tensor, is_unsound: Mask
) -> Tensor:
    return vector.estimated_derivative(input, function, order, estimate, is_unsound)


def _next_order(grad: Tensor, input: Tensor, function: Scalar, order: Scalar) -> Tensor:
    return grad * lanewise.nth_derivative(input, function, order + 1)


nth_derivative.derivative(input=_next_order)
estimated_derivative.derivative(input=_next_order, estimate=lambda: None)

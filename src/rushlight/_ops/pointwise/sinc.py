"""The normalised cardinal sine."""

from __future__ import annotations

from math import pi

from .._declare import Tensor
from .._symbols import declared, lanewise, pick, vector
from ._pointwise_kinds import analytic, real_slope
from .higher_derivatives import SINC

KERNEL_HEADERS = ["simd/complex_math.h", "simd/higher_derivatives.h", "simd/trigonometry.h"]

where = vector.where


def _sine(input: Tensor) -> Tensor:
    return pick(input.sin_pi(), complex=(input * pi).sin())


@analytic()
def sinc(input: Tensor) -> Tensor:
    """`sin(pi * input) / (pi * input)`, which is 1 at 0."""
    return where(input == 0, 1, _sine(input) / (input * pi))


def _slope(input: Tensor) -> Tensor:
    # The series takes over where the quotient's terms would cancel.
    is_small = input.abs() < 0.125
    near, far = where(is_small, input, 0) * pi, where(is_small, 1, input)
    series = 1
    for k in range(7, 0, -1):
        series = 1 - near * near * (1 / (2 * k * (2 * k + 3))) * series
    cosine = pick(far.cos_pi(), complex=(far * pi).cos())
    return where(is_small, near / -3 * series * pi, (cosine - _sine(far) / (far * pi)) / far)


@real_slope()
def sinc_slope(input: Tensor) -> Tensor:
    return _slope(input)


sinc_slope.derivative(input=lambda grad, input: grad * lanewise.nth_derivative(input, SINC, 2))
sinc.derivative(
    input=lambda grad, input: grad * pick(declared.sinc_slope(input), complex=_slope(input).conj())
)

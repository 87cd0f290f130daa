"""The normalised cardinal sine."""

from __future__ import annotations

from math import pi

from ._declare import Tensor
from ._pointwise_kinds import analytic
from ._symbols import vector

KERNEL_HEADERS = ["simd/complex_math.h", "simd/trigonometry.h"]


@analytic()
def sinc(input: Tensor) -> Tensor:
    """`sin(pi * input) / (pi * input)`, which is 1 at 0."""
    angle = input * pi
    return vector.where(input == 0, 1, angle.sin() / angle)


def _slope(input: Tensor) -> Tensor:
    angle = input * pi
    # The series keeps the derivatives right where the quotient's terms would cancel.
    is_small = angle.abs() < 0.125
    near, far = vector.where(is_small, angle, 0), vector.where(is_small, 1, angle)
    square = near * near
    series = 1 - square / 10 * (1 - square / 28 * (1 - square / 54 * (1 - square / 88)))
    return vector.where(is_small, near / -3 * series, (far.cos() - far.sin() / far) / far) * pi


sinc.derivative(input=lambda grad, input: grad * _slope(input).conj())

"""Rarer arithmetic and selection."""

from __future__ import annotations

from math import pi

from ... import _C
from ..._C import Tensor
from .._define import composite
from ._shared import as_inexact, check_real, check_tensors, export_in_place, widened


@composite(inplace=True, out=True)
def deg2rad(input: Tensor) -> Tensor:
    """Angles in degrees, as radians."""
    check_real("deg2rad", input)
    return input * (pi / 180)


@composite(inplace=True, out=True)
def rad2deg(input: Tensor) -> Tensor:
    """Angles in radians, as degrees."""
    check_real("rad2deg", input)
    return input * (180 / pi)


@composite(inplace=True, out=True)
def sinc(input: Tensor) -> Tensor:
    """`sin(pi * input) / (pi * input)`, which is 1 at 0."""
    check_tensors("sinc", input)
    input = as_inexact(input)
    angle = widened(input) * pi
    # The series keeps the derivatives right where the quotient's would cancel.
    is_small = angle.abs() < 1e-2
    square, far = angle.where(is_small, 0).square(), _C.where(is_small, 1, angle)
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42))
    return _C.where(is_small, series, far.sin() / far).to(input.dtype)


@composite(inplace=True, out=True)
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """0 below zero, 1 above it, and `values` at it."""
    check_real("heaviside", input, values)
    if input.dtype != values.dtype:
        raise RuntimeError(f"heaviside: the dtypes {input.dtype} and {values.dtype} differ")
    return _C.where(input == 0, values, input > 0)


def _in_double_precision(value: Tensor | complex, is_complex: bool) -> Tensor | complex:
    if not isinstance(value, Tensor):
        return value
    return value.cdouble() if is_complex else value.double()


@composite(out=True)
def float_power(input: Tensor | complex, exponent: Tensor | complex) -> Tensor:
    """`input ** exponent` in float64, or in complex128 if either is complex."""
    if not isinstance(exponent, Tensor):
        check_tensors("float_power", input)
    is_complex = any(
        value.is_complex() if isinstance(value, Tensor) else isinstance(value, complex)
        for value in (input, exponent)
    )
    return _C.pow(
        _in_double_precision(input, is_complex), _in_double_precision(exponent, is_complex)
    )


@composite(function=False)
def float_power_(input: Tensor, exponent: Tensor | complex) -> Tensor:
    """The in-place form of `float_power`, for a tensor that has the result's dtype."""
    result = float_power(input.clone(), exponent)
    if result.dtype != input.dtype:
        raise RuntimeError(
            f"float_power_: the base has dtype {input.dtype}, but the result has {result.dtype}"
        )
    return _C._deliver_in_place(result, input, "float_power_")


@composite(method=False)
def fill(input: Tensor, value: Tensor | complex) -> Tensor:
    """A tensor like `input` with every element set to `value`."""
    check_tensors("fill", input)
    return input.clone().fill_(value)


export_in_place("deg2rad_", "rad2deg_", "sinc_")
Tensor.__div__, Tensor.__idiv__ = Tensor.__truediv__, Tensor.__itruediv__
Tensor.__rdiv__ = Tensor.__rtruediv__

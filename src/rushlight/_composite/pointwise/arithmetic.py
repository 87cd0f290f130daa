"""Rarer arithmetic and selection."""

from __future__ import annotations

from math import pi

from ... import _C
from ..._C import Tensor
from ..._core.define import attach, composite
from .._shared import check_real, check_tensors, export_in_place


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


@composite(inplace=True, out="exact")
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """0 below zero, 1 above it, and `values` at it."""
    check_real("heaviside", input, values)
    if input.dtype != values.dtype:
        raise RuntimeError(f"heaviside: the dtypes {input.dtype} and {values.dtype} differ")
    return _C._heaviside(input, values)


def _is_complex(value: Tensor | complex) -> bool:
    return value.is_complex() if isinstance(value, Tensor) else isinstance(value, complex)


@composite(out="exact")
def float_power(input: Tensor | complex, exponent: Tensor | complex) -> Tensor:
    """`input ** exponent` in float64, or in complex128 if either is complex."""
    if not isinstance(exponent, Tensor):
        check_tensors("float_power", input)
    widen = Tensor.cdouble if _is_complex(input) or _is_complex(exponent) else Tensor.double
    return _C.pow(
        widen(input) if isinstance(input, Tensor) else input,
        widen(exponent) if isinstance(exponent, Tensor) else exponent,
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


export_in_place("deg2rad_", "rad2deg_")
attach(
    Tensor, __div__=Tensor.__truediv__, __idiv__=Tensor.__itruediv__, __rdiv__=Tensor.__rtruediv__
)

"""Tests of single elements, and logic on their truth."""

from __future__ import annotations

from functools import partial
from math import inf

from .._declare import (
    INEXACT,
    REAL,
    Kind,
    Scalar,
    Tensor,
    native,
    pointwise,
)
from .._symbols import pick
from ._pointwise_kinds import internal

KERNEL_HEADERS = ["simd/complex_math.h", "simd/rounding.h"]

logical = partial(pointwise, returns_bool=True)
classifying = partial(logical, inplace=False)


@classifying(out=False)
def isnan(input: Tensor) -> Tensor:
    """Whether each element, or either part of it, is NaN."""
    return input != input


@classifying(out=False)
def isinf(input: Tensor) -> Tensor:
    """Whether each element, or either part of it, is infinite."""
    return pick(input != input, floating=input.abs() == inf, complex=input.isinf())


@classifying(out=False)
def isfinite(input: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return input - input == 0


@classifying(categories=REAL, out="exact")
def isposinf(input: Tensor) -> Tensor:
    """Whether each element is positive infinity."""
    return pick(input != input, floating=input == inf)


@classifying(categories=REAL, out="exact")
def isneginf(input: Tensor) -> Tensor:
    """Whether each element is negative infinity."""
    return pick(input != input, floating=input == -inf)


@classifying(categories=REAL, out="exact")
def signbit(input: Tensor) -> Tensor:
    """Whether each element is negative, counting -0.0."""
    return input.signbit()


@logical()
def logical_not(input: Tensor) -> Tensor:
    """Whether each element is zero."""
    return input == 0


@logical()
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Whether both elements are nonzero."""
    return (input != 0) & (other != 0)


@logical()
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Whether either element is nonzero."""
    return (input != 0) | (other != 0)


@logical()
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """Whether exactly one of the elements is nonzero."""
    return (input != 0) ^ (other != 0)


@native(kind=Kind.Elementwise)
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether elements are equal, or finite and within `atol + rtol * abs(other)`."""


@native(kind=Kind.ReadsData, checks_devices=True)
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""


@native(kind=Kind.ReadsData)
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the tensors have the same shape and equal elements."""


@internal(
    name="isclose",
    cpp_name="within_tolerance",
    categories=INEXACT,
    integers_to_float=True,
    returns_bool=True,
)
def within_tolerance(
    input: Tensor, other: Tensor, rtol: Scalar, atol: Scalar, equal_nan: Scalar
) -> Tensor:
    error = (input - other).abs()
    is_near = (error < inf) & ~(atol + (rtol * other).abs() < error)
    return (input == other) | is_near | ((equal_nan != 0) & (input != input) & (other != other))

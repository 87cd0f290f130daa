"""The activation functions of `nn.functional`."""

from __future__ import annotations

from functools import partial
from math import pi, sqrt

from ._declare import FLOATING, INEXACT, Scalar, Tensor, pointwise
from ._pointwise_kinds import ORDERED, choosing, internal
from ._symbols import vector

KERNEL_HEADERS = ["simd/complex_math.h", "simd/error_function.h"]

# In `_C` only, with an in-place function beside it.
activation = partial(
    pointwise, categories=FLOATING, public=False, method=False, inplace_function=True
)
where = vector.where


@pointwise(categories=ORDERED, inplace_function=True, out=False)
def relu(input: Tensor) -> Tensor:
    """`max(input, 0)`."""
    return where(input < 0, 0, input)


relu.derivative(input=lambda grad, result: where(result <= 0, 0, grad))


@activation(inplace=False)
def softplus(input: Tensor, beta: Scalar = 1.0, threshold: Scalar = 20.0) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, or `input` once `beta * input` passes `threshold`."""
    scaled = input * beta
    smooth = where(scaled < 0, 0, scaled) + (-scaled.abs()).exp().log1p()
    return where(scaled > threshold, input, smooth / beta)


softplus.derivative(
    input=lambda grad, input, beta, threshold: where(
        input * beta > threshold, grad, grad * (input * beta).sigmoid()
    )
)


@activation(categories=INEXACT)
def silu(input: Tensor) -> Tensor:
    """`input * sigmoid(input)`."""
    return input * input.sigmoid()


silu.derivative(
    input=lambda grad, input: grad * (input.sigmoid() * (1 + input * (1 - input.sigmoid()))).conj()
)


@choosing(public=False, method=False, inplace_function=True)
def gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    """`input` times the normal distribution function of it, or with "tanh" an estimate of that."""


@internal(name="gelu", cpp_name="exact_gelu", categories=FLOATING)
def exact_gelu(input: Tensor) -> Tensor:
    return input * input.ndtr()


exact_gelu.derivative(
    input=lambda grad, input: (
        grad * (input.ndtr() + input * (-0.5 * input * input).exp() * (1 / sqrt(2 * pi)))
    )
)

_LINEAR, _CUBIC = sqrt(8 / pi), 0.044715 * sqrt(8 / pi)


def _estimated_ndtr(input: Tensor) -> Tensor:
    # (1 + tanh(x)) / 2 is sigmoid(2x), which does not cancel in the left tail.
    return (input * (_LINEAR + _CUBIC * (input * input))).sigmoid()


@internal(name="gelu", cpp_name="estimated_gelu", categories=FLOATING)
def estimated_gelu(input: Tensor) -> Tensor:
    return input * _estimated_ndtr(input)


def _estimated_gelu_slope(input: Tensor) -> Tensor:
    gate = _estimated_ndtr(input)
    return gate + gate * (1 - gate) * input * (_LINEAR + 3 * _CUBIC * (input * input))


estimated_gelu.derivative(input=lambda grad, input: grad * _estimated_gelu_slope(input))

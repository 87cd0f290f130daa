"""The pointwise steps of the gradients of reductions, in which a weight of zero is absolute."""

from __future__ import annotations

from .._declare import INEXACT, Operand, Tensor
from .._symbols import declared, seldom, vector
from ._pointwise_kinds import private, real_slope, slope

KERNEL_HEADERS = ["simd/complex_math.h", "simd/math.h"]

where = vector.where


@private(name="_quotient_or_zero", cpp_name="quotient_or_zero", categories=INEXACT)
def quotient_or_zero(input: Tensor, other: Tensor) -> Tensor:
    """`input / other`, or 0 where `other` is: the subgradient of a root, or a share of nothing."""
    return where(other == 0, 0, input / other)


quotient_or_zero.derivative(
    input=lambda grad, other: declared.quotient_or_zero(grad, other.conj()),
    other=lambda grad, other, result: -grad * declared.quotient_or_zero(result, other).conj(),
)


@private(name="_share", cpp_name="share", categories=INEXACT)
def share(part: Tensor, whole: Tensor) -> Tensor:
    """`exp(part - whole)`, which is 0 for a part of minus infinity."""
    return declared.log_share(part, whole).exp()


share.derivative(
    part=lambda grad, result: grad * result.conj(), whole=lambda grad, result: -grad * result.conj()
)


@slope()
def weighted_excess(input: Tensor, center: Operand, weight: Tensor) -> Tensor:
    return where(weight == 0, 0, (input - center) * weight)


weighted_excess.derivative(
    input=lambda grad, weight: declared.weighted_excess(grad, 0, weight.conj()),
    center=lambda grad, weight: declared.weighted_excess(-grad, 0, weight.conj()),
    weight=lambda grad, input, center: grad * (input - center).conj(),
)


# `own - exp(logarithm) * total`. The two terms cancel for a class that is all but certain.
@real_slope()
def less_expected(own: Tensor, logarithm: Tensor, total: Tensor) -> Tensor:
    careful = (own - total) - logarithm.expm1() * total
    return seldom(logarithm > -(2.0**-7), careful, own - logarithm.exp() * total)


less_expected.derivative(
    own=lambda grad: grad,
    logarithm=lambda grad, logarithm, total: -grad * logarithm.exp() * total,
    total=lambda grad, logarithm: -grad * logarithm.exp(),
)

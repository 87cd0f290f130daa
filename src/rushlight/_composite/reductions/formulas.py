"""Rare cases and derivatives of reductions and scatters, which the core loads when it needs one.

A reduced `grad` or `result` arrives in a shape that broadcasts against `input`.
"""

from __future__ import annotations

from math import inf

from ... import _C
from ..._C import Tensor
from ..._dispatch.formulas import formula
from ..._loading import callbacks


def _shifted(input: Tensor, dim: int, places: int, filler: float) -> Tensor:
    """The elements moved towards the end of `dim`, or towards its start if `places` < 0."""
    count = abs(places)
    kept = input.narrow(dim, max(-places, 0), input.size(dim) - count)
    padding = _C.full_like(input.narrow(dim, 0, count), filler)
    return _C.cat([padding, kept] if places > 0 else [kept, padding], dim)


def _solve_from_end(terms: Tensor, factors: Tensor, dim: int) -> Tensor:
    """Solve `s[i] = terms[i] + factors[i + 1] * s[i + 1]`, with no division."""
    if not _C.is_grad_enabled():
        return _C._recur_from_end(terms, factors, dim)
    # Doubling the reach takes few enough steps to be differentiated.
    factors, reach = _shifted(factors, dim, -1, 0), 1
    while reach < terms.size(dim):
        terms = terms + factors * _shifted(terms, dim, -reach, 0)
        factors = factors * _shifted(factors, dim, -reach, 0)
        reach *= 2
    return terms


@formula()
def prod_backward(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    """Each element's slope is the product of the others."""
    if input.numel() == 0 or (not input.is_meta and result.all()):
        return grad * (result / input).conj()
    before = _shifted(input, dim, 1, 1).cumprod(dim)
    after = _shifted(input, dim, -1, 1).flip(dim).cumprod(dim).flip(dim)
    return grad * (before * after).conj()


@formula()
def cumprod_backward(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    """Divides each element out of the products that hold it, unless one of them is zero."""
    if input.numel() <= 1:
        return grad
    input, result = input.to(result.dtype).conj(), result.conj()
    if result.is_meta or result.all():
        return _C.cumsum_from_end(grad * result, dim) / input
    later = _solve_from_end(grad, input, dim)
    return _shifted(result, dim, 1, 1) * later


@formula()
def logcumsumexp_backward(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    """Sums `grad[j] * exp(input[i] - result[j])` over `j >= i`, with no exponent above zero."""
    if input.numel() == 0 or input.dim() == 0:
        return grad
    # A large result has lost the digits that matter, so it only serves to keep terms in range.
    levels = result.detach().conj()
    shares, ratios = _C._share(input.conj(), levels), _C._share(levels.roll(1, dim), levels)
    sums = _solve_from_end(shares.flip(dim), ratios.roll(-1, dim).flip(dim), dim).flip(dim)
    return shares * _solve_from_end(_C._quotient_or_zero(grad, sums), ratios, dim)


def _dims_of(input: Tensor, dim_bits: int) -> list[int]:
    return [dim for dim in range(input.dim()) if dim_bits >> dim & 1]


@formula()
def complex_logsumexp(input: Tensor, dim_bits: int, keepdim: bool) -> Tensor:
    """The greatest real part is taken out of the exponents."""
    dims = _dims_of(input, dim_bits)
    peak = input.real.detach().amax(dims, True) if input.numel() else input.real.sum(dims, True)
    peak = _C.where(peak.abs() == inf, 0, peak)
    result = (input - peak).exp().sum(dims, True).log() + peak
    return result if keepdim else result.squeeze(dims)


@formula()
def norm_without_powers(input: Tensor, ord: float, dim_bits: int) -> Tensor:
    """The norm of order 0, inf or -inf over the dimensions whose bits are set, which are kept."""
    dims = _dims_of(input, dim_bits)
    magnitudes = input.abs()
    if ord == 0:
        return (magnitudes != 0).sum(dims, True, dtype=magnitudes.dtype)
    return magnitudes.amax(dims, True) if ord > 0 else magnitudes.amin(dims, True)


@formula()
def vector_norm_backward(grad: Tensor, input: Tensor, result: Tensor, ord: float) -> Tensor:
    """The subgradient is zero at an element or a norm that is zero."""
    if ord == 0:
        return _C.zeros_like(input)
    if ord == 1:
        return grad * input.sgn()
    magnitudes = input.abs()
    if abs(ord) == inf:
        chosen = (magnitudes == result) | magnitudes.isnan()
        return input.sgn() * chosen * (grad / chosen.sum_to_size(result.shape))
    is_flat = (magnitudes == 0) | (result == 0)
    ratios = _C.where(is_flat, 1, magnitudes) / _C.where(is_flat, 1, result)
    return _C.where(is_flat, 0, input.sgn() * ratios ** (ord - 1) * grad)


@formula()
def nuclear_norm(input: Tensor, row_dim: int, column_dim: int, keepdim: bool) -> Tensor:
    """The sum of the singular values."""
    return callbacks.matrix_norm(input, "nuc", (row_dim, column_dim), keepdim)


@formula()
def weighted_differences_by_weights(grad: Tensor, own: Tensor, others: Tensor) -> Tensor:
    """The product of each row of `grad` with each of that row's differences."""
    center = others.detach().sum(-2, True) / max(others.size(-2), 1)
    return (grad * (own - center)).sum(-1, True) - grad @ (others - center).mT


@formula()
def product_gradients(
    needs: tuple[bool, ...],
    grad: Tensor,
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    result: Tensor,
) -> tuple[Tensor, Tensor]:
    """The derivative of a scatter that multiplies, for the input and for `src`."""
    if index.numel() == 0:
        return grad, _C.zeros_like(src)

    def of_the_others(values: Tensor) -> Tensor:
        totals = values.new_zeros(input.shape).scatter_add(dim, index, values)
        return totals.gather(dim, index) - values

    # Zeros cannot be divided out. A lone other zero stays a factor, for the second derivative.
    is_zero = src == 0
    factors = src.masked_fill(is_zero, 1)
    others = _C._scatter_combine(input, dim, index, factors, "prod").gather(dim, index) / factors
    other_zeros = of_the_others(is_zero.long())
    lone_zero = of_the_others(src.masked_fill(~is_zero, 0)).masked_fill(other_zeros > 1, 0)
    others = others * lone_zero.masked_fill(other_zeros == 0, 1)
    scattered = _C._scatter_combine(_C.ones_like(input), dim, index, src, "prod")
    return grad * scattered.conj(), grad.gather(dim, index) * others.conj()


@formula()
def extreme_gradients(
    needs: tuple[bool, ...],
    grad: Tensor,
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    result: Tensor,
) -> tuple[Tensor, Tensor]:
    """The derivative of a scatter that keeps the largest or smallest. Ties share equally."""
    if index.numel() == 0:
        return grad, _C.zeros_like(src)
    input_wins = (input == result).to(grad.dtype)
    src_wins = (src == result.gather(dim, index)).to(grad.dtype)
    share = grad / input_wins.scatter_add(dim, index, src_wins)
    return input_wins * share, src_wins * share.gather(dim, index)

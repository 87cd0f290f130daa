"""Rare cases and derivatives of native reductions, which the core imports when it needs one.

A reduced `grad` or `result` arrives in a shape that broadcasts against `input`.
"""

from __future__ import annotations

import rushlight as torch
from rushlight import _C, Tensor, inf


def _shifted(input: Tensor, dim: int, places: int, filler: float) -> Tensor:
    """The elements moved towards the end of `dim`, or towards its start if `places` < 0."""
    count = abs(places)
    kept = input.narrow(dim, max(-places, 0), input.size(dim) - count)
    padding = torch.full_like(input.narrow(dim, 0, count), filler)
    return torch.cat([padding, kept] if places > 0 else [kept, padding], dim)


def _solve_from_end(terms: Tensor, factors: Tensor, dim: int) -> Tensor:
    """Solve `s[i] = terms[i] + factors[i + 1] * s[i + 1]`, with no division."""
    if not torch.is_grad_enabled():
        return _C._recur_from_end(terms, factors, dim)
    # Doubling the reach takes few enough steps to be differentiated.
    factors, reach = _shifted(factors, dim, -1, 0), 1
    while reach < terms.size(dim):
        terms = terms + factors * _shifted(terms, dim, -reach, 0)
        factors = factors * _shifted(factors, dim, -reach, 0)
        reach *= 2
    return terms


def prod_backward(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    """Each element's slope is the product of the others."""
    if input.numel() == 0 or (not input.is_meta and result.all()):
        return grad * (result / input).conj()
    before = _shifted(input, dim, 1, 1).cumprod(dim)
    after = _shifted(input, dim, -1, 1).flip(dim).cumprod(dim).flip(dim)
    return grad * (before * after).conj()


def cumprod_backward(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    """Divides each element out of the products that hold it, unless one of them is zero."""
    if input.numel() <= 1:
        return grad
    input, result = input.to(result.dtype).conj(), result.conj()
    if result.is_meta or result.all():
        return _C.cumsum_from_end(grad * result, dim) / input
    later = _solve_from_end(grad, input, dim)
    return _shifted(result, dim, 1, 1) * later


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


def complex_logsumexp(input: Tensor, dim_bits: int, keepdim: int) -> Tensor:
    """The greatest real part is taken out of the exponents."""
    dims = _dims_of(input, dim_bits)
    peak = input.real.detach().amax(dims, True) if input.numel() else input.real.sum(dims, True)
    peak = torch.where(peak.abs() == inf, 0, peak)
    result = (input - peak).exp().sum(dims, True).log() + peak
    return result if keepdim else result.squeeze(dims)


def norm_without_powers(input: Tensor, ord: float, dim_bits: int) -> Tensor:
    """The norm of order 0, inf or -inf over the dimensions whose bits are set, which are kept."""
    dims = _dims_of(input, dim_bits)
    magnitudes = input.abs()
    if ord == 0:
        return (magnitudes != 0).sum(dims, True, dtype=magnitudes.dtype)
    return magnitudes.amax(dims, True) if ord > 0 else magnitudes.amin(dims, True)


def vector_norm_backward(grad: Tensor, input: Tensor, result: Tensor, ord: float) -> Tensor:
    """The subgradient is zero at an element or a norm that is zero."""
    if ord == 0:
        return torch.zeros_like(input)
    if ord == 1:
        return grad * input.sgn()
    magnitudes = input.abs()
    if abs(ord) == inf:
        chosen = (magnitudes == result) | magnitudes.isnan()
        return input.sgn() * chosen * (grad / chosen.sum_to_size(result.shape))
    is_flat = (magnitudes == 0) | (result == 0)
    ratios = torch.where(is_flat, 1, magnitudes) / torch.where(is_flat, 1, result)
    return torch.where(is_flat, 0, input.sgn() * ratios ** (ord - 1) * grad)


def nuclear_norm(input: Tensor, row_dim: int, column_dim: int, keepdim: int) -> Tensor:
    """The sum of the singular values."""
    return torch.linalg.matrix_norm(input, "nuc", (row_dim, column_dim), bool(keepdim))


def weighted_differences_by_weights(grad: Tensor, own: Tensor, others: Tensor) -> Tensor:
    """The product of each row of `grad` with each of that row's differences."""
    center = others.detach().sum(-2, True) / max(others.size(-2), 1)
    return (grad * (own - center)).sum(-1, True) - grad @ (others - center).mT

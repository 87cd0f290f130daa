"""Reductions and normalisations of the elements at which a mask is True.

A mask broadcasts to its input. An element that it leaves out has no effect on the result, even if
it is NaN, and gets a zero gradient.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import rushlight as torch

from ._C import Tensor

__all__ = [
    "amax", "amin", "argmax", "argmin", "cumprod", "cumsum", "is_masked_tensor", "log_softmax",
    "logaddexp", "logsumexp", "mean", "median", "norm", "normalize", "prod", "softmax", "softmin",
    "std", "sum", "var",
]  # fmt: skip

_Dims = int | Sequence[int] | None
_DType = torch.dtype | None
_Mask = Tensor | None


def is_masked_tensor(obj: object, /) -> bool:
    """False: there is no `MaskedTensor`. The functions here take a tensor and a mask."""
    return False


def _input_mask(input: Tensor, *, mask: _Mask = None) -> Tensor:
    """The mask as booleans, with the shape of `input`."""
    if mask is None:
        return torch.ones_like(input, dtype=torch.bool)
    return mask.bool().broadcast_to(input.shape)


def _filled(input: Tensor, mask: _Mask, value: float, dtype: _DType = None) -> Tensor:
    """`input` with `value` where it is left out. An infinity stands for the dtype's extreme."""
    input = input if dtype is None else input.to(dtype)
    if mask is None:
        return input
    if math.isinf(value) and input.dtype == torch.bool:
        value = value > 0
    elif math.isinf(value) and not (input.is_floating_point() or input.is_complex()):
        value = torch.iinfo(input.dtype).max if value > 0 else torch.iinfo(input.dtype).min
    return input.masked_fill(~_input_mask(input, mask=mask), value)


def _dims(input: Tensor, dim: _Dims) -> tuple[int, ...]:
    listed = (dim,) if isinstance(dim, int) else tuple(dim or ())
    return listed or tuple(range(input.ndim))


def _count(input: Tensor, dim: _Dims, keepdim: bool, mask: _Mask) -> Tensor:
    return _input_mask(input, mask=mask).sum(_dims(input, dim), keepdim)


def _widened(input: Tensor, dtype: _DType) -> Tensor:
    """Sums of squares, and counts, would overflow half precision."""
    input = input if dtype is None else input.to(dtype)
    return input.to(torch.promote_types(input.dtype, torch.float32))


def sum(
    input: Tensor,
    dim: _Dims = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The sum of the kept elements."""
    return _filled(input, mask, 0).sum(_dims(input, dim), keepdim, dtype=dtype)


def prod(
    input: Tensor,
    dim: _Dims = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The product of the kept elements."""
    result, dims = _filled(input, mask, 1), _dims(input, dim) or (0,)
    for each in dims:
        result = result.prod(each, keepdim=True, dtype=dtype)
    return result if keepdim else result.squeeze(dims)


def amax(
    input: Tensor,
    dim: _Dims = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The greatest kept element, or the dtype's least value if none is kept."""
    return _filled(input, mask, -math.inf, dtype).amax(_dims(input, dim), keepdim)


def amin(
    input: Tensor,
    dim: _Dims = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The least kept element, or the dtype's greatest value if none is kept."""
    return _filled(input, mask, math.inf, dtype).amin(_dims(input, dim), keepdim)


def argmax(
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The index of the greatest kept element, in `dtype` or else the dtype of `input`."""
    return _filled(input, mask, -math.inf).argmax(dim, keepdim).to(dtype or input.dtype)


def argmin(
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The index of the least kept element, in `dtype` or else the dtype of `input`."""
    return _filled(input, mask, math.inf).argmin(dim, keepdim).to(dtype or input.dtype)


def mean(
    input: Tensor,
    dim: _Dims = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The mean of the kept elements, or NaN if there are none."""
    dtype = dtype or input.dtype
    if not (dtype.is_floating_point or dtype.is_complex):
        raise ValueError(f"mean(): the dtype must be floating or complex, not {dtype}")
    total = sum(_widened(input, dtype), dim, keepdim=keepdim, mask=mask)
    return (total / _count(input, dim, keepdim, mask)).to(dtype)


def median(
    input: Tensor, dim: int = -1, *, keepdim: bool = False, dtype: _DType = None, mask: _Mask = None
) -> Tensor:
    """The lower median of the kept elements, or NaN if there are none."""
    input = input.to(dtype or input.dtype)
    if input.is_floating_point():
        return _filled(input, mask, math.nan).nanmedian(dim, keepdim).values
    count = _count(input, dim, True, mask)
    if not count.all():
        raise ValueError("median(): a row of integers has no kept element")
    result = _filled(input, mask, math.inf).sort(dim).values.gather(dim, (count - 1) // 2)
    return result if keepdim else result.squeeze(dim)


def logsumexp(
    input: Tensor,
    dim: _Dims = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The logarithm of the sum of the exponentials of the kept elements."""
    kept = _filled(_widened(input, None), mask, -math.inf)
    return kept.logsumexp(_dims(input, dim), keepdim).to(dtype or input.dtype)


def var(
    input: Tensor,
    dim: _Dims = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The variance of the kept elements, with a `correction` of 1 by default."""
    if unbiased is not None and correction is not None:
        raise AssertionError("only one of unbiased and correction may be given")
    if correction is None:
        correction = 0 if unbiased is False else 1
    wide, dtype = _widened(input, None), dtype or input.dtype
    centre = _filled(mean(wide, dim, keepdim=True, mask=mask), _count(wide, dim, True, mask), 0)
    deviations = _filled(wide - centre, mask, 0)
    total = (deviations * deviations.conj()).real.sum(_dims(input, dim), keepdim)
    result = total / (_count(input, dim, keepdim, mask) - correction).clamp(min=0)
    return result.to(dtype) if dtype.is_floating_point or dtype.is_complex else result


def std(
    input: Tensor,
    dim: _Dims = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The square root of `var`."""
    return var(
        input, dim, unbiased, correction=correction, keepdim=keepdim, dtype=dtype, mask=mask
    ).sqrt()


def norm(
    input: Tensor,
    ord: float = 2.0,
    dim: _Dims = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The vector norm of the kept elements."""
    kept = _filled(input, mask, math.inf if ord < 0 else 0)
    return torch.linalg.vector_norm(kept, ord, _dims(input, dim), keepdim, dtype=dtype)


def normalize(
    input: Tensor,
    ord: float,
    dim: int,
    *,
    eps: float = 1e-12,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """The kept elements over their norm, which counts as at least `eps`. The others are 0."""
    length = norm(input, ord, dim, keepdim=True, dtype=dtype, mask=mask)
    return _filled(input, mask, 0) / length.clamp(min=eps)


def softmax(input: Tensor, dim: int, *, dtype: _DType = None, mask: _Mask = None) -> Tensor:
    """The softmax of the kept elements. The others are 0."""
    return _filled(input, mask, -math.inf, dtype).softmax(dim)


def log_softmax(input: Tensor, dim: int, *, dtype: _DType = None, mask: _Mask = None) -> Tensor:
    """The logarithm of `softmax`."""
    return _filled(input, mask, -math.inf, dtype).log_softmax(dim)


def softmin(input: Tensor, dim: int, *, dtype: _DType = None, mask: _Mask = None) -> Tensor:
    """`softmax` of the negated elements."""
    return softmax(-input, dim, dtype=dtype, mask=mask)


def cumsum(input: Tensor, dim: int, *, dtype: _DType = None, mask: _Mask = None) -> Tensor:
    """The running sum of the kept elements."""
    return _filled(input, mask, 0).cumsum(dim, dtype=dtype or input.dtype)


def cumprod(input: Tensor, dim: int, *, dtype: _DType = None, mask: _Mask = None) -> Tensor:
    """The running product of the kept elements."""
    return _filled(input, mask, 1).cumprod(dim, dtype=dtype or input.dtype)


def logaddexp(
    input: Tensor,
    other: Tensor,
    *,
    dtype: _DType = None,
    input_mask: _Mask = None,
    other_mask: _Mask = None,
) -> Tensor:
    """`log(exp(input) + exp(other))`, without the terms that their masks leave out."""
    terms = _filled(input, input_mask, -math.inf), _filled(other, other_mask, -math.inf)
    return torch.logaddexp(*terms).to(dtype or input.dtype)

"""Statistics that are a few native reductions put together."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.constants import DTYPES, dtype
from ..._core.define import composite
from ...return_types import _define

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    Dims = int | Sequence[int] | None

_Aminmax = _define("aminmax", "min max")


@composite(out="sets_dtype")
def nansum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None
) -> Tensor:
    """The `sum` of the elements that are not NaN."""
    own = input.dtype
    if own in (DTYPES["float32"], DTYPES["float64"]) and dtype in (None, own) and not input.is_meta:
        return _C._nansum(input, dim, keepdim)
    if own.is_floating_point or own.is_complex:
        input = _C.where(input == input, input, 0)
    return input.sum(dim, keepdim, dtype=dtype)


@composite(out="sets_dtype")
def nanmean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None
) -> Tensor:
    """The `mean` of the elements that are not NaN."""
    for kind in (input.dtype, dtype or input.dtype):
        if not (kind.is_floating_point or kind.is_complex):
            raise RuntimeError(f"nanmean(): expected a floating point or complex dtype, got {kind}")
    dtype = dtype or input.dtype
    # Half precision could hold neither the sum nor the count.
    wide = _C.promote_types(dtype, DTYPES["float32"])
    total = nansum(input.to(dtype), dim, keepdim, dtype=wide)
    return (total / (input == input).sum(dim, keepdim)).to(dtype)


def _with_mean(
    spread: Any, input: Tensor, dim: Dims, unbiased: bool | None, keepdim: bool, correction: Any
) -> tuple[Tensor, Tensor]:
    if isinstance(dim, bool) and unbiased is None:
        dim, unbiased = None, dim
    if unbiased is None:
        result = spread(input, dim, correction=correction, keepdim=keepdim)
    elif correction is None:
        result = spread(input, dim, unbiased, keepdim)
    else:
        raise TypeError(f"{spread.__name__}_mean() takes unbiased or correction, but not both")
    return result, input.mean(dim, keepdim)


@composite(method=False)
def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`var` and `mean`, over the same dimensions."""
    return _with_mean(_C.var, input, dim, unbiased, keepdim, correction)


@composite(method=False)
def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`std` and `mean`, over the same dimensions."""
    return _with_mean(_C.std, input, dim, unbiased, keepdim, correction)


@composite()
def aminmax(
    input: Tensor,
    *,
    dim: int | None = None,
    keepdim: bool = False,
    out: Sequence[Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """`amin` and `amax`, over `dim` or over everything."""
    if out is None:
        return _Aminmax((input.amin(dim, keepdim), input.amax(dim, keepdim)))
    if len(out) != 2:
        raise TypeError(f"aminmax(): out must be 2 tensors, but got {len(out)}")
    if any(target.dtype != input.dtype for target in out):
        raise RuntimeError(
            f"aminmax(): out must be {input.dtype}, but is {out[0].dtype} and {out[1].dtype}"
        )
    least, greatest = aminmax(input, dim=dim, keepdim=keepdim)
    deliver = _C._deliver
    return _Aminmax((deliver(least, out[0], "aminmax"), deliver(greatest, out[1], "aminmax")))


@composite()
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of `input - other`."""
    return _C.linalg_vector_norm(input - other, p)


@composite(method=False, out="exact")
def frobenius_norm(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """`norm` with `p="fro"`."""
    return input.norm("fro", dim, keepdim)


@composite(method=False, out="exact")
def nuclear_norm(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """`norm` with `p="nuc"`."""
    if isinstance(dim, bool):
        return input.norm("nuc", None, dim or keepdim)
    return input.norm("nuc", dim, keepdim)


@composite(inplace=True, out="exact")
def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm is above `maxnorm`, so that it is not."""
    if input.dim() < 2:
        raise RuntimeError(f"renorm: input needs at least 2 dimensions, got {input.dim()}")
    if isinstance(p, complex) or isinstance(maxnorm, complex) or not (p > 0 and maxnorm >= 0):
        raise RuntimeError(f"renorm: expected p > 0 and maxnorm >= 0, but got {p} and {maxnorm}")
    input.size(dim)  # checks its range
    if input.numel() == 0 and (input.is_floating_point() or input.is_complex()):
        return input.clone()
    others = [d for d in range(input.dim()) if d != dim % input.dim()]
    wide = _C.promote_types(input.dtype, DTYPES["float32"])
    norms = _C.linalg_vector_norm(input, p, others, True, dtype=wide)
    is_long = norms > maxnorm
    # Masked twice, or a quotient that is not used could still put NaN in the gradient.
    factors = _C.where(is_long, maxnorm / (norms.where(is_long, 1) + 1e-7), 1)
    return (input * factors).to(input.dtype)

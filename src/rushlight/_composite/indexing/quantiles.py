"""Order statistics that are read off a sort."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.constants import DTYPES
from ..._core.define import exported
from ..._dispatch.conditions import anywhere

_INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")


@exported(out="exact")
def msort(input: Tensor) -> Tensor:
    """The elements in order along the first dimension."""
    return input.sort(0)[0]


def _fractions(name: str, q: float | Tensor, input: Tensor) -> Tensor:
    if not isinstance(q, Tensor):
        if not 0 <= q <= 1:
            raise RuntimeError(f"{name}(): q must be in the range [0, 1], but got {q}")
        return input.new_full((), q)
    if q.dim() > 1 or q.dtype != input.dtype:
        raise RuntimeError(
            f"{name}(): q must be a scalar or a vector of {input.dtype}, but is {q.dtype} "
            f"with shape {list(q.shape)}"
        )
    if anywhere(q.clamp(0, 1) != q):
        raise RuntimeError(f"{name}(): q must be in the range [0, 1], but got {q.tolist()}")
    return q


def _quantiles(
    name: str, input: Tensor, q: float | Tensor, dim: int | None, keepdim: bool, interpolation: str
) -> Tensor:
    if input.numel() == 0 or input.dtype not in (DTYPES["float32"], DTYPES["float64"]):
        raise RuntimeError(
            f"{name}(): input must be float32 or float64 and not empty, but is {input.dtype} "
            f"with shape {list(input.shape)}"
        )
    if interpolation not in _INTERPOLATIONS:
        raise RuntimeError(
            f"{name}(): interpolation must be one of {_INTERPOLATIONS}, but got {interpolation!r}"
        )
    fractions = _fractions(name, q, input)
    if dim is None or input.dim() == 0:
        lines = input.reshape(-1).sort(dim or 0)[0]
        lines = lines.view((1,) * input.dim() + (-1,)) if keepdim else lines
    else:
        lines = input.sort(dim)[0].unsqueeze(-1).transpose(dim % input.dim(), -1)
        lines = lines if keepdim else lines.squeeze(dim % input.dim())
    last = lines.size(-1) - 1
    # Ranks are found in the input's precision, as PyTorch's are, wherever that can count them.
    wanted = fractions.double() if last > 2**24 else fractions
    if name == "nanquantile":
        ranks = wanted * ((lines == lines).sum(-1, True) - 1).clamp(min=0)
    else:
        ranks = _C.where(lines[..., last:].isnan(), last, wanted * last)
    if interpolation in ("linear", "midpoint"):
        below = ranks.long()
        weight = (ranks - below).to(input.dtype) if interpolation == "linear" else 0.5
        result = _C._between(lines.gather(-1, below), lines.gather(-1, ranks.ceil().long()), weight)
    else:
        rounding = {"lower": Tensor.floor, "higher": Tensor.ceil, "nearest": Tensor.round}
        result = lines.gather(-1, rounding[interpolation](ranks).long())
    return result.movedim(-1, 0) if fractions.dim() else result.squeeze(-1)


@exported(out="exact", autocast="float32")
def quantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The values below which the fractions `q` of the elements along `dim` lie.

    A vector `q` adds a first dimension. Between two elements, `interpolation` is "linear",
    "lower", "higher", "midpoint" or "nearest". A NaN among the elements gives NaN.
    """
    return _quantiles("quantile", input, q, dim, keepdim, interpolation)


@exported(out="exact", autocast="float32")
def nanquantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The `quantile` of the elements that are not NaN."""
    return _quantiles("nanquantile", input, q, dim, keepdim, interpolation)

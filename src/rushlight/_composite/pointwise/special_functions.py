"""The special functions of the top-level package that have arguments to check."""

from __future__ import annotations

from math import log, pi

from ... import _C
from ..._C import Tensor
from ..._core.constants import NAMED
from ..._core.define import composite
from .._shared import as_inexact, check_real, export_in_place, widened


def _check_at_least(operation: str, name: str, value: int, least: int) -> None:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{operation}(): {name} must be an int, not {type(value).__name__}")
    if value < least:
        raise RuntimeError(f"{operation}: {name} must be at least {least}, but got {value}")
    if value >= 1 << 63:
        raise ValueError(f"{operation}: {name} must fit in 64 bits")


@composite(inplace=True, out=True)
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, `input` is first clamped to `[eps, 1 - eps]`."""
    if eps is None or eps < 0:
        return _C._logit(input)
    check_real("logit", input)
    input = as_inexact(input)
    wide = widened(input)
    inside = wide.clamp(eps, 1 - eps)
    if eps > 0.5:
        inside = _C.where(wide < eps, eps, inside)
    elif 0 < eps <= (2**-54 if wide.dtype is NAMED["float64"] else 2**-25):
        # `1 - eps` rounds to 1, whose logit is infinite.
        is_capped = inside == 1
        odds = _C._logit(inside.masked_fill(is_capped, 0.5))
        return odds.masked_fill(is_capped, -log(eps)).to(input.dtype)
    return _C._logit(inside).to(input.dtype)


@composite(method=False, out=True)
def polygamma(n: int, input: Tensor) -> Tensor:
    """The `n`th derivative of `digamma`."""
    _check_at_least("polygamma", "n", n, 0)
    return _C._polygamma(input, n)


@composite(name="polygamma", function=False, inplace=True)
def polygamma_method(input: Tensor, n: int) -> Tensor:
    """The `n`th derivative of `digamma`."""
    return polygamma(n, input)


@composite(inplace=True, out=True)
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
    check_real("mvlgamma", input)
    _check_at_least("mvlgamma", "p", p, 1)
    if input.dtype == NAMED["bool"]:
        raise RuntimeError("mvlgamma: the input may not be a bool tensor")
    input = as_inexact(input)
    wide = widened(input)
    if wide.numel() == 0:
        return input.lgamma()
    halves = _C.arange(p, dtype=wide.dtype, device=wide.device).mul_(0.5)
    total = (wide - halves.view(p, *[1] * wide.dim())).lgamma().sum(0)
    return (total + p * (p - 1) / 4 * log(pi)).to(input.dtype)


export_in_place("logit_")

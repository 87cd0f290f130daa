"""How variables vary together."""

from __future__ import annotations

import warnings
from math import inf

from ... import _C
from ..._C import Tensor
from ..._core.constants import DTYPES
from ..._core.define import exported
from ..._dispatch.conditions import anywhere, first_where


def _check_weights(name: str, weights: Tensor | None, observations: int) -> None:
    if weights is None:
        return
    if weights.dim() > 1 or weights.numel() != observations:
        raise RuntimeError(
            f"cov(): {name} must hold one weight for each of {observations} observations, "
            f"but has shape {list(weights.shape)}"
        )
    is_count = name == "fweights"
    if (
        weights.is_complex()
        or weights.dtype == DTYPES["bool"]
        or weights.is_floating_point() == is_count
    ):
        kind = "an integer" if is_count else "a floating point"
        raise RuntimeError(f"cov(): {name} must have {kind} dtype, but is {weights.dtype}")
    if anywhere(weights < 0):
        raise RuntimeError(f"cov(): {name} cannot be negative, but has {weights.min().item()}")


@exported(autocast="parts")
def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """The covariance of the rows, whose columns are observations.

    `fweights` counts how often each observation was made, and `aweights` how much it matters.
    """
    if input.dim() > 2 or input.dtype == DTYPES["bool"]:
        raise RuntimeError(
            f"cov(): expected numbers in at most two dimensions, but got {input.dtype} "
            f"with shape {list(input.shape)}"
        )
    rows = input if input.dim() == 2 else input.reshape(1, input.numel())
    count = rows.size(1)
    _check_weights("fweights", fweights, count)
    _check_weights("aweights", aweights, count)
    weights = aweights if fweights is None else fweights
    if fweights is not None and aweights is not None:
        weights = fweights * aweights
    if weights is None:
        centered = weighted = rows - rows.sum(1, True) / count
        freedom = _C.full((), count - correction, device=rows.device)
    else:
        total = weights.sum()
        if anywhere(total == 0):
            raise RuntimeError("cov(): the weights sum to zero, so they cannot be normalized")
        centered = rows - (rows * weights).sum(1, True) / total
        weighted = centered * weights
        lost = 1 if aweights is None else (weights * aweights).sum() / total
        freedom = total - correction * lost
    if anywhere(is_spent := freedom <= 0):
        left = first_where(freedom, is_spent)
        warnings.warn(f"cov(): degrees of freedom is <= 0, at {left}", stacklevel=2)
        freedom = freedom.masked_fill(is_spent, 0)
    product = centered @ weighted.t().conj()
    # The diagonal is real, and its imaginary rounding error would be infinite over zero.
    if product.is_complex():
        product = product - 1j * product.diagonal().imag.diag()
    return (product / freedom).squeeze()


@exported(autocast="parts")
def corrcoef(input: Tensor) -> Tensor:
    """Pearson's correlation of the rows, whose columns are observations."""
    if (
        input.dim() in (1, 2)
        and input.numel()
        and (input.is_floating_point() or input.is_complex())
    ):
        # No row's scale matters, and a power of two brings its squares into range exactly.
        peaks = _C.linalg_vector_norm(input.detach(), inf, -1, True)
        input = input / _C._binary_exponent(peaks).sub_(1).exp2_()
    covariance = cov(input)
    if covariance.dim() == 0:
        return covariance / covariance
    deviations = covariance.diagonal().real.sqrt()
    result = covariance / deviations.unsqueeze(1) / deviations
    if result.is_complex():
        return _C.view_as_complex(_C.view_as_real(result).clamp(-1, 1))
    return result.clamp(-1, 1)

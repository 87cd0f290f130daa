"""The kinds of dropout other than the plain one, which is native."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.define import exported

# The value at which SELU saturates, negated.
_SELU_SATURATION = 1.7580993408473766


def _drop(
    input: Tensor, p: float, train: bool, *, by_channel: bool, alpha: bool, in_place: bool
) -> Tensor:
    if not 0 <= p <= 1:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {p}")
    if not train or p == 0 or input.numel() == 0:
        return input
    multiply = input.mul_ if in_place else input.mul
    if p == 1:
        return multiply(input.new_zeros(()))
    if not by_channel:
        kept = _C.empty_like(input)
    elif input.dim() >= 2:
        kept = input.new_empty((*input.shape[:2], *[1] * (input.dim() - 2)))
    else:
        raise RuntimeError(
            f"Feature dropout requires at least 2 dimensions, but got shape {list(input.shape)}"
        )
    kept.bernoulli_(1 - p)
    if not alpha:
        return multiply(kept.true_divide_(1 - p))
    # Dropped elements saturate, and an affine map restores a mean of 0 and a variance of 1.
    scale = ((_SELU_SATURATION**2 * p + 1) * (1 - p)) ** -0.5
    shift = (kept - 1).mul_(_SELU_SATURATION * scale).add_(_SELU_SATURATION * scale * p)
    return multiply(kept.mul_(scale)).add_(shift)


@exported()
def feature_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """`dropout` of whole channels, which are the second dimension."""
    return _drop(input, p, train, by_channel=True, alpha=False, in_place=False)


@exported()
def feature_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """The in-place form of `feature_dropout`."""
    return _drop(input, p, train, by_channel=True, alpha=False, in_place=True)


@exported()
def alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """Dropout for SELU networks, which keeps a mean of 0 and a variance of 1."""
    return _drop(input, p, train, by_channel=False, alpha=True, in_place=False)


@exported()
def alpha_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """The in-place form of `alpha_dropout`."""
    return _drop(input, p, train, by_channel=False, alpha=True, in_place=True)


@exported()
def feature_alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """`alpha_dropout` of whole channels, which are the second dimension."""
    return _drop(input, p, train, by_channel=True, alpha=True, in_place=False)


@exported()
def feature_alpha_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """The in-place form of `feature_alpha_dropout`."""
    return _drop(input, p, train, by_channel=True, alpha=True, in_place=True)


@exported()
def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """The result of `dropout`, and a bool tensor that says which elements it kept."""
    if train is False:
        return input.clone(), _C.ones_like(input, dtype=bool)
    kept = _C.empty_like(input, dtype=bool).bernoulli_(1 - p)
    return input * kept * (0.0 if p == 1 else 1 / (1 - p)), kept

"""Dropout of elements and of channels."""

from __future__ import annotations

import warnings

import rushlight as torch
from rushlight import Tensor
from rushlight._core.define import submodule_composite

__all__ = [
    "alpha_dropout",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "feature_alpha_dropout",
]


def _check_probability(p: float) -> None:
    if p < 0.0 or p > 1.0:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")


def _drop_channels(
    input: Tensor, p: float, training: bool, inplace: bool, *, is_batched: bool
) -> Tensor:
    batch = input if is_batched else input.unsqueeze(0)
    if inplace:
        torch.feature_dropout_(batch, p, training)
        return input
    result = torch.feature_dropout(batch, p, training)
    return result if is_batched else result.squeeze(0)


@submodule_composite()
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """While training, zero each element with chance `p`, and divide the others by `1 - p`."""
    if p < 0.0 or p > 1.0:
        _check_probability(p)
    return torch.dropout_(input, p, training) if inplace else torch.dropout(input, p, training)


@submodule_composite()
def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of an input of shape (N, C, L) or (C, L)."""
    _check_probability(p)
    if input.dim() not in (2, 3):
        raise RuntimeError(f"dropout1d: Expected 2D or 3D input, but got shape {list(input.shape)}")
    return _drop_channels(input, p, training, inplace, is_batched=input.dim() == 3)


@submodule_composite()
def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of an input of shape (N, C, H, W)."""
    _check_probability(p)
    if input.dim() != 4:
        warnings.warn(
            f"dropout2d: got a {input.dim()}D input, and takes its second dimension as the "
            "channels; use dropout, dropout1d or dropout3d for inputs that are not 4D",
            stacklevel=2,
        )
    return _drop_channels(input, p, training, inplace, is_batched=True)


@submodule_composite()
def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of an input of shape (N, C, D, H, W) or (C, D, H, W)."""
    _check_probability(p)
    if input.dim() not in (4, 5):
        warnings.warn(
            f"dropout3d: got a {input.dim()}D input, and takes its first dimension as the "
            "channels; use dropout, dropout1d or dropout2d for inputs that are not 4D or 5D",
            stacklevel=2,
        )
    return _drop_channels(input, p, training, inplace, is_batched=input.dim() == 5)


@submodule_composite()
def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Dropout for SELU networks, which keeps a mean of 0 and a variance of 1."""
    _check_probability(p)
    return (torch.alpha_dropout_ if inplace else torch.alpha_dropout)(input, p, training)


@submodule_composite()
def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`alpha_dropout` of whole channels, which are the second dimension."""
    _check_probability(p)
    drop = torch.feature_alpha_dropout_ if inplace else torch.feature_alpha_dropout
    return drop(input, p, training)

"""The four transforms that NumPy computes. Each one's derivative is another of them."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from .._C import Tensor, cat
from ..autograd import Function

Kind = Literal["fft", "ifft", "rfft", "irfft"]

# The same factor, as the opposite direction names it.
OPPOSITE_NORM = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def resized(input: Tensor, dim: int, length: int) -> Tensor:
    """`input`, cut or padded with zeros along `dim`."""
    missing = length - input.size(dim)
    if missing <= 0:
        return input.narrow(dim, 0, length) if missing else input
    shape = list(input.shape)
    shape[dim] = missing
    return cat([input, input.new_zeros(shape)], dim)


def _compute(input: Tensor, kind: Kind, dim: int, length: int, norm: str) -> Tensor:
    shape = list(input.shape)
    shape[dim] = length // 2 + 1 if kind == "rfft" else length
    dtype = input.dtype.to_real() if kind == "irfft" else input.dtype.to_complex()
    result = input.new_empty(shape, dtype=dtype)
    if not result.is_meta and result.numel():
        with np.errstate(all="ignore"):
            getattr(np.fft, kind)(input.numpy(force=True), length, dim, norm, out=result.numpy())
    return result


class Fft(Function):
    """`_compute`, whose derivative is its adjoint."""

    @staticmethod
    def forward(input: Tensor, kind: Kind, dim: int, length: int, norm: str) -> Tensor:
        return _compute(input, kind, dim, length, norm)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.arguments, ctx.is_real = inputs[1:], not inputs[0].is_complex()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        kind, dim, length, norm = ctx.arguments
        if kind == "rfft":
            grad = resized(grad, dim, length)
        adjoint: Kind = "rfft" if kind == "irfft" else "fft" if kind == "ifft" else "ifft"
        result = apply(grad, adjoint, dim, length, OPPOSITE_NORM[norm])
        if kind == "irfft":
            # Every bin but the first, and the last of an even length, stands for two.
            copies = grad.new_ones(length // 2 + 1 if grad.numel() else 1)
            copies[1 : (length + 1) // 2] = 2
            result = result * copies.view((-1,) + (1,) * (result.dim() - 1 - dim))
        return result.real if ctx.is_real else result, None, None, None, None


def apply(input: Tensor, kind: Kind, dim: int, length: int, norm: str) -> Tensor:
    """The transform along `dim` of an input whose size suits a whole signal of `length`."""
    return (Fft.apply if input.requires_grad else _compute)(input, kind, dim, length, norm)

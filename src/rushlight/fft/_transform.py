"""The four transforms that NumPy computes. Each one's derivative is another of them."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

import rushlight as torch

from .._C import Tensor
from ..autograd import Function

Kind = Literal["fft", "ifft", "rfft", "irfft"]

# The same factor, as the opposite direction names it.
_OPPOSITE_NORM = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def _resized(input: Tensor, dim: int, length: int) -> Tensor:
    missing = length - input.size(dim)
    if missing <= 0:
        return input.narrow(dim, 0, length) if missing else input
    shape = list(input.shape)
    shape[dim] = missing
    return torch.cat([input, input.new_zeros(shape)], dim)


def _compute(input: Tensor, kind: Kind, dims: list[int], length: int, norm: str) -> Tensor:
    """`length` is that of the whole signal along the last of `dims`."""
    shape = list(input.shape)
    shape[dims[-1]] = length // 2 + 1 if kind == "rfft" else length
    dtype = input.dtype.to_real() if kind == "irfft" else input.dtype.to_complex()
    result = input.new_empty(shape, dtype=dtype)
    if result.is_meta or result.numel() == 0:
        return result
    values = input.numpy(force=True)
    with np.errstate(all="ignore"):
        if len(dims) == 1:
            getattr(np.fft, kind)(values, length, dims[0], norm, out=result.numpy())
            return result
        lengths = [*(shape[dim] for dim in dims[:-1]), length]
        values = getattr(np.fft, f"{kind}n")(values, lengths, dims, norm)
    return result.copy_(torch.from_numpy(values))


class Fft(Function):
    """`_compute`, whose derivative is its adjoint."""

    @staticmethod
    def forward(input: Tensor, kind: Kind, dims: list[int], length: int, norm: str) -> Tensor:
        return _compute(input, kind, dims, length, norm)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.arguments, ctx.is_real = inputs[1:], not inputs[0].is_complex()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        kind, dims, length, norm = ctx.arguments
        if kind == "rfft":
            grad = _resized(grad, dims[-1], length)
        adjoint: Kind = "rfft" if kind == "irfft" else "fft" if kind == "ifft" else "ifft"
        result = _apply(grad, adjoint, dims, length, _OPPOSITE_NORM[norm])
        if kind == "irfft":
            # Every bin but the first, and the last of an even length, stands for two.
            copies = grad.new_ones(length // 2 + 1 if grad.numel() else 1)
            copies[1 : (length + 1) // 2] = 2
            result = result * copies.view((-1,) + (1,) * (result.dim() - 1 - dims[-1]))
        return result.real if ctx.is_real else result, None, None, None, None


def _apply(input: Tensor, kind: Kind, dims: list[int], length: int, norm: str) -> Tensor:
    return (Fft.apply if input.requires_grad else _compute)(input, kind, dims, length, norm)


def _as_list(values: Any) -> list[int]:
    return list(map(operator.index, values if isinstance(values, Sequence) else [values]))


def _dims_and_lengths(name: str, input: Tensor, s: Any, dim: Any) -> tuple[list[int], list[int]]:
    """A length of -1 is left to the input."""
    if type(dim) is int and (s is None or type(s) is int):
        input.size(dim)  # checks its range
        return [dim % input.dim()], [-1 if s is None else s]
    lengths = None if s is None else _as_list(s)
    if dim is None:
        dim = range(0 if lengths is None else max(input.dim() - len(lengths), 0), input.dim())
    dims = _as_list(dim)
    for d in dims:
        input.size(d)  # checks its range
    dims = [d % input.dim() for d in dims]
    if len(set(dims)) != len(dims) or (lengths is not None and len(lengths) != len(dims)):
        raise RuntimeError(
            f"{name}: expected distinct dimensions and a length for each, but got {dims} and {s}"
        )
    return dims, lengths or [-1] * len(dims)


def transform(
    name: str, kind: Kind, hermitian: bool, input: Tensor, s: Any, dim: Any, norm: str | None
) -> Tensor:
    """Check the arguments and run `kind`, or its mirror image if the signal is `hermitian`."""
    if not isinstance(input, Tensor):
        raise TypeError(f"{name}(): argument 'input' must be Tensor, not {type(input).__name__}")
    norm = "backward" if norm is None else norm
    if norm not in _OPPOSITE_NORM:
        raise RuntimeError(f"{name}: norm must be one of {list(_OPPOSITE_NORM)}, not {norm!r}")
    if not (input.is_floating_point() or input.is_complex()):
        input = input.to(torch.get_default_dtype())
    if input.dtype.to_real().itemsize < 4 or (kind == "rfft" and input.is_complex()):
        raise RuntimeError(f"{name}: Unsupported dtype {input.dtype}")
    dims, lengths = _dims_and_lengths(name, input, s, dim)
    if not dims:
        if kind in ("rfft", "irfft"):
            raise RuntimeError(f"{name} must transform at least one dimension")
        return input.to(input.dtype.to_complex(), copy=True)
    for d, length in zip(dims, lengths, strict=True):
        is_half = kind == "irfft" and d == dims[-1]
        if length == -1:
            length = 2 * (input.size(d) - 1) if is_half else input.size(d)
        if length < 1:
            raise RuntimeError(f"{name}: Invalid number of data points ({length}) specified")
        input = _resized(input, d, length // 2 + 1 if is_half else length)
    if not hermitian:
        return _apply(input, kind, dims, length, norm)
    return _apply(input.conj(), kind, dims, length, _OPPOSITE_NORM[norm]).conj_physical()

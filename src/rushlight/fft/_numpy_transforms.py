"""The four transforms in NumPy, for lengths that have no kernel. They are each other's adjoints."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np

from .._C import Tensor, cat, ones
from .._dispatch.formulas import formula, with_derivative
from .._dispatch.primitives import Dim, primitive

Kind = Literal["fft", "ifft", "rfft", "irfft"]

# The same factor, as the opposite direction names it.
OPPOSITE_NORM = {"backward": "forward", "forward": "backward", "ortho": "ortho"}
# A node keeps numbers, which are places in these.
_KINDS, _NORMS = get_args(Kind), tuple(OPPOSITE_NORM)


def resized(input: Tensor, dim: int, length: int) -> Tensor:
    """`input`, cut or padded with zeros along `dim`."""
    missing = length - input.size(dim)
    if missing <= 0:
        return input.narrow(dim, 0, length) if missing else input
    shape = list(input.shape)
    shape[dim] = missing
    return cat([input, input.new_zeros(shape)], dim)


@primitive("Along", linear=("input",))
def numpy_fft(input: Tensor, kind: Kind, dim: Dim, length: int, norm: str) -> Tensor:
    """The transform along `dim` of an input whose size suits a whole signal of `length`."""
    shape = list(input.shape)
    shape[dim] = length // 2 + 1 if kind == "rfft" else length
    dtype = input.dtype.to_real() if kind == "irfft" else input.dtype.to_complex()
    result = input.new_empty(shape, dtype=dtype)
    if not result.is_meta and result.numel():
        with np.errstate(all="ignore"):
            getattr(np.fft, kind)(input.numpy(force=True), length, dim, norm, out=result.numpy())
    if not input.requires_grad:
        return result
    form = "C2R" if kind == "irfft" else "C2C" if input.is_complex() else "R2C"
    options = _KINDS.index(kind), dim % input.dim(), length, _NORMS.index(norm), int(form == "R2C")
    return with_derivative(f"Fft{form}Backward0", [input], [result], [], *options)[0]


@formula("FftC2CBackward0")
@formula("FftC2RBackward0")
@formula("FftR2CBackward0")
def _adjoint(
    needs: tuple[bool],
    grad: Tensor,
    kind_place: int,
    dim: int,
    length: int,
    norm_place: int,
    is_real: int,
) -> tuple[Tensor]:
    kind = _KINDS[kind_place]
    if kind == "rfft":
        grad = resized(grad, dim, length)
    adjoint = "rfft" if kind == "irfft" else "fft" if kind == "ifft" else "ifft"
    result = numpy_fft(grad, adjoint, dim, length, OPPOSITE_NORM[_NORMS[norm_place]])
    if kind == "irfft":
        # Every bin but the first, and the last of an even length, stands for two.
        size = length // 2 + 1 if grad.numel() else 1
        copies = ones(size, dtype=grad.dtype, device=grad.device)
        copies[1 : (length + 1) // 2] = 2
        result = result * copies.view((-1,) + (1,) * (result.dim() - 1 - dim))
    return (result.real if is_real else result,)

"""Discrete Fourier transforms, with derivatives of any order.

`n`, or `s` for several dimensions, is the length of the signal: the input is cut or padded with
zeros to suit it. `norm` says which direction divides by that length: "backward" (the default) the
inverse, "forward" the other, and "ortho" both, by its square root.

A real signal's spectrum is Hermitian, so the `r` functions keep only half of its last dimension.
The `h` functions do the same for a Hermitian signal, whose spectrum is real. From a half of length
`m`, the whole is taken to have length `2 * (m - 1)` unless that is given.
"""

from .._C import Tensor
from ._functions import (
    fft,
    fft2,
    fftfreq,
    fftn,
    fftshift,
    hfft,
    hfft2,
    hfftn,
    ifft,
    ifft2,
    ifftn,
    ifftshift,
    ihfft,
    ihfft2,
    ihfftn,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftfreq,
    rfftn,
)

__all__ = [
    "Tensor", "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft",
    "ifft2", "ifftn", "ifftshift", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn",
    "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

"""Shortcuts for inputs so small that a call of NumPy would cost more than the arithmetic.

Each returns no results for what it does not take, bad arguments included, and leaves that to NumPy.
"""

from __future__ import annotations

from functools import partial

from .._declare import Dim, Kind, Tensor, native

shortcut = partial(native, public=False, method=False)


@shortcut(name="_small_qr", cpp_name="small_qr", kind=Kind.Leading, rank=2)
def small_qr(A: Tensor, mode: str) -> tuple[Tensor, ...]:
    """The results of `linalg.qr`, or of `geqrf` for the mode "raw"."""


@shortcut(name="_small_fft", cpp_name="small_fft", kind=Kind.Along)
def small_fft(
    input: Tensor,
    n: int | None,
    dim: Dim,
    takes_real: bool,
    gives_real: bool,
    is_inverse: bool,
    power: float,
) -> tuple[Tensor, ...]:
    """The Fourier transform along `dim`, divided by its length to the `power`.

    If one side is real, the other is half of a Hermitian sequence.
    """

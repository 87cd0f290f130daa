"""Shortcuts for inputs so small that a call of NumPy would cost more than the arithmetic.

Each returns no results for what it does not take, bad arguments included, and leaves that to NumPy.
"""

from __future__ import annotations

from functools import partial

from .._declare import Kind, Tensor, native

shortcut = partial(native, public=False, method=False)


@shortcut(name="_small_qr", cpp_name="small_qr", kind=Kind.Leading, rank=2)
def small_qr(A: Tensor, mode: str) -> tuple[Tensor, ...]:
    """The results of `linalg.qr`, or of `geqrf` for the mode "raw"."""

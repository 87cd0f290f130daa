"""Shortcuts for small real matrices, which primitives call and then give their derivatives.

Each returns no results for what it does not take, which includes values that are not finite.
"""

from __future__ import annotations

from functools import partial

from .._declare import Kind, Tensor, native

shortcut = partial(native, public=False, method=False, kind=Kind.Leading, rank=2)


@shortcut(name="_small_svd", cpp_name="small_svd")
def small_svd(A: Tensor, vectors: bool, full_matrices: bool) -> tuple[Tensor, ...]:
    """The results of `linalg.svd`, or without `vectors` only the singular values."""


@shortcut(name="_small_eigh", cpp_name="small_eigh")
def small_eigh(A: Tensor, vectors: bool, upper: bool) -> tuple[Tensor, ...]:
    """The results of `linalg.eigh`, or without `vectors` only the eigenvalues."""


@shortcut(name="_small_eig", cpp_name="small_eig")
def small_eig(A: Tensor, vectors: bool) -> tuple[Tensor, ...]:
    """The results of `linalg.eig`, or without `vectors` only the eigenvalues."""


@shortcut(name="_small_matrix_exp", cpp_name="small_matrix_exp")
def small_matrix_exp(A: Tensor) -> tuple[Tensor, ...]:
    """The exponential."""


@shortcut(name="_small_least_squares", cpp_name="small_least_squares")
def small_least_squares(
    A: Tensor, B: Tensor | None, atol: float, rtol: float
) -> tuple[Tensor, ...]:
    """`pinv(A) @ B`, or `pinv(A)`, if each rank is clearly full by these tolerances."""

"""Orthogonal polynomials. As in PyTorch, they have no gradient, and a negative degree gives 0."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .._core.define import submodule_composite

# `Family` in csrc/simd/polynomials.cpp.
_T, _U, _V, _W, _HERMITE_H, _HERMITE_HE, _LAGUERRE, _LEGENDRE = range(8)
_SHIFTED = 8


def _evaluate(family: int, x: Tensor | float, n: Tensor | float) -> Tensor:
    return _C._orthogonal_polynomial(x, n, family).detach()


@submodule_composite(out=True)
def chebyshev_polynomial_t(x: Tensor | float, n: Tensor | float) -> Tensor:
    """Chebyshev's polynomial of the first kind and degree `n`."""
    return _evaluate(_T, x, n)


@submodule_composite(out=True)
def chebyshev_polynomial_u(x: Tensor | float, n: Tensor | float) -> Tensor:
    """Chebyshev's polynomial of the second kind and degree `n`."""
    return _evaluate(_U, x, n)


@submodule_composite(out=True)
def chebyshev_polynomial_v(x: Tensor | float, n: Tensor | float) -> Tensor:
    """Chebyshev's polynomial of the third kind and degree `n`."""
    return _evaluate(_V, x, n)


@submodule_composite(out=True)
def chebyshev_polynomial_w(x: Tensor | float, n: Tensor | float) -> Tensor:
    """Chebyshev's polynomial of the fourth kind and degree `n`."""
    return _evaluate(_W, x, n)


@submodule_composite(out=True)
def shifted_chebyshev_polynomial_t(x: Tensor | float, n: Tensor | float) -> Tensor:
    """`chebyshev_polynomial_t(2 * x - 1, n)`."""
    return _evaluate(_T | _SHIFTED, x, n)


@submodule_composite(out=True)
def shifted_chebyshev_polynomial_u(x: Tensor | float, n: Tensor | float) -> Tensor:
    """`chebyshev_polynomial_u(2 * x - 1, n)`."""
    return _evaluate(_U | _SHIFTED, x, n)


@submodule_composite(out=True)
def shifted_chebyshev_polynomial_v(x: Tensor | float, n: Tensor | float) -> Tensor:
    """`chebyshev_polynomial_v(2 * x - 1, n)`."""
    return _evaluate(_V | _SHIFTED, x, n)


@submodule_composite(out=True)
def shifted_chebyshev_polynomial_w(x: Tensor | float, n: Tensor | float) -> Tensor:
    """`chebyshev_polynomial_w(2 * x - 1, n)`."""
    return _evaluate(_W | _SHIFTED, x, n)


@submodule_composite(out=True)
def hermite_polynomial_h(x: Tensor | float, n: Tensor | float) -> Tensor:
    """The physicists' Hermite polynomial of degree `n`."""
    return _evaluate(_HERMITE_H, x, n)


@submodule_composite(out=True)
def hermite_polynomial_he(x: Tensor | float, n: Tensor | float) -> Tensor:
    """The probabilists' Hermite polynomial of degree `n`."""
    return _evaluate(_HERMITE_HE, x, n)


@submodule_composite(out=True)
def laguerre_polynomial_l(x: Tensor | float, n: Tensor | float) -> Tensor:
    """Laguerre's polynomial of degree `n`."""
    return _evaluate(_LAGUERRE, x, n)


@submodule_composite(out=True)
def legendre_polynomial_p(x: Tensor | float, n: Tensor | float) -> Tensor:
    """Legendre's polynomial of degree `n`."""
    return _evaluate(_LEGENDRE, x, n)

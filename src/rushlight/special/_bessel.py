"""Bessel's and Airy's functions. As in PyTorch, they have no gradient."""

from __future__ import annotations

from functools import cache
from typing import Any

from .. import _C
from .._C import Tensor
from .._composite._shared import as_inexact, check_real
from .._core.define import submodule_composite
from .._dispatch.primitives import primitive


@cache
def _scipy_function(operation: str, scipy_name: str) -> Any:
    try:
        import scipy.special
    except ImportError as error:
        raise ImportError(f"special.{operation} needs SciPy: pip install scipy") from error
    return getattr(scipy.special, scipy_name)


def _from_scipy(operation: str, scipy_name: str, input: Tensor) -> Tensor:
    check_real(operation, input)
    return _scipy_special(input.detach(), operation, scipy_name)


@primitive("Elementwise")
def _scipy_special(input: Tensor, operation: str, scipy_name: str) -> Tensor:
    function = _scipy_function(operation, scipy_name)
    result = _C.empty_like(as_inexact(input))
    if input.is_meta:
        return result
    values = function(input.double().numpy(force=True))
    first = values[0] if isinstance(values, tuple) else values
    # NumPy turns a result with no dimensions into a number.
    return result.copy_(_C.from_numpy(first)) if input.dim() else result.fill_(float(first))


@submodule_composite(out=True)
def airy_ai(x: Tensor) -> Tensor:
    """Airy's function Ai. Needs SciPy."""
    # Ai has underflowed by 200, and SciPy gives NaN far beyond.
    return _from_scipy("airy_ai", "airy", x).masked_fill_(_C.isfinite(x) & (x > 200.0), 0)


@submodule_composite(out=True)
def bessel_j0(input: Tensor) -> Tensor:
    """The Bessel function of the first kind and order 0. Needs SciPy."""
    return _from_scipy("bessel_j0", "j0", input)


@submodule_composite(out=True)
def bessel_j1(input: Tensor) -> Tensor:
    """The Bessel function of the first kind and order 1. Needs SciPy."""
    return _from_scipy("bessel_j1", "j1", input)


@submodule_composite(out=True)
def bessel_y0(input: Tensor) -> Tensor:
    """The Bessel function of the second kind and order 0. Needs SciPy."""
    return _from_scipy("bessel_y0", "y0", input)


@submodule_composite(out=True)
def bessel_y1(input: Tensor) -> Tensor:
    """The Bessel function of the second kind and order 1. Needs SciPy."""
    return _from_scipy("bessel_y1", "y1", input)


@submodule_composite(out=True)
def modified_bessel_k0(input: Tensor) -> Tensor:
    """The modified Bessel function of the second kind and order 0. Needs SciPy."""
    return _from_scipy("modified_bessel_k0", "k0", input)


@submodule_composite(out=True)
def modified_bessel_k1(input: Tensor) -> Tensor:
    """The modified Bessel function of the second kind and order 1. Needs SciPy."""
    return _from_scipy("modified_bessel_k1", "k1", input)


@submodule_composite(out=True)
def scaled_modified_bessel_k0(x: Tensor) -> Tensor:
    """`exp(x) * modified_bessel_k0(x)`. Needs SciPy."""
    return _from_scipy("scaled_modified_bessel_k0", "k0e", x)


@submodule_composite(out=True)
def scaled_modified_bessel_k1(x: Tensor) -> Tensor:
    """`exp(x) * modified_bessel_k1(x)`. Needs SciPy."""
    return _from_scipy("scaled_modified_bessel_k1", "k1e", x)


@submodule_composite(out=True)
def modified_bessel_i0(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    return _C.i0(input).detach()


@submodule_composite(out=True)
def modified_bessel_i1(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
    return _C.i1(input).detach()


@submodule_composite(out=True)
def spherical_bessel_j0(x: Tensor) -> Tensor:
    """`sin(x) / x`, with its limits at 0 and at infinity."""
    check_real("spherical_bessel_j0", x)
    x = x.detach()
    return _C.where(x == 0, 1, _C.where(x.isinf(), 0, x.sin() / x))

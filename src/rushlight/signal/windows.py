"""Windows of `M` points, which take a factory's `dtype`, `device`, `layout` and `requires_grad`.

A symmetric one suits filter design. With `sym=False` it is periodic, for spectral analysis: the
first `M` points of the symmetric window of `M + 1`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import rushlight as torch

from .._C import Tensor
from .._composite.fft import windows as _tapers
from .._core.define import submodule_composite as _submodule_composite

__all__ = [
    "bartlett", "blackman", "cosine", "exponential", "gaussian", "general_cosine",
    "general_hamming", "hamming", "hann", "kaiser", "nuttall",
]  # fmt: skip

_window = _submodule_composite(factory=True)


def _sample(name: str, shape: _tapers.Shape, M: int, sym: bool, options: dict[str, Any]) -> Tensor:
    if M < 0:
        raise ValueError(f"{name} requires a non-negative window length, but got M={M}")
    if options.get("layout") not in (None, torch.strided):
        raise ValueError(f"{name} makes strided tensors only, but got {options['layout']}")
    if (dtype := options.get("dtype")) not in (None, torch.float32, torch.float64):
        raise ValueError(f"{name} expects float32 or float64, but got {dtype}")
    return _tapers.sample(name, shape, M, not sym, options)


@_window
def bartlett(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """A triangle that is zero at its ends."""
    return _sample("bartlett", _tapers.triangle, M, sym, options)


@_window
def blackman(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """`general_cosine` with the coefficients 0.42, 0.5 and 0.08."""
    return _sample("blackman", _tapers.cosine_sum(0.42, 0.5, 0.08), M, sym, options)


@_window
def cosine(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """Half of a sine wave, sampled at the middles of `M` equal steps."""
    return _sample(
        "cosine", lambda n, end: ((n + 0.5) * torch.pi / (end + 1)).sin(), M, sym, options
    )


@_window
def exponential(
    M: int, *, center: float | None = None, tau: float = 1.0, sym: bool = True, **options: Any
) -> Tensor:
    """`exp(-abs(n - center) / tau)`. Only a periodic window may have its `center` moved."""
    if tau <= 0:
        raise ValueError(f"exponential: tau must be positive, but got {tau}")
    if sym and center is not None:
        raise ValueError(f"exponential: a symmetric window takes no center, but got {center}")

    def shape(n: Tensor, end: int) -> Tensor:
        return (-(n - (end / 2 if center is None else center)).abs() / tau).exp()

    window = _sample("exponential", shape, M, sym, options)
    if M == 1 and center is not None:
        window.detach().copy_(shape(torch.zeros_like(window), 0))
    return window


@_window
def gaussian(M: int, *, std: float = 1.0, sym: bool = True, **options: Any) -> Tensor:
    """A bell whose deviation is `std` points."""
    if std <= 0:
        raise ValueError(f"gaussian: std must be positive, but got {std}")
    return _sample(
        "gaussian", lambda n, end: (-(((n - end / 2) / std) ** 2) / 2).exp(), M, sym, options
    )


@_window
def general_cosine(M: int, *, a: Iterable[float], sym: bool = True, **options: Any) -> Tensor:
    """The sum over `k` of `(-1) ** k * a[k] * cos(2 * pi * k * n / (M - 1))`."""
    if not isinstance(a, Iterable):
        raise TypeError(f"general_cosine: the coefficients must be a sequence, but got {a!r}")
    if not (coefficients := tuple(a)):
        raise ValueError("general_cosine: the coefficients cannot be empty")
    return _sample("general_cosine", _tapers.cosine_sum(*coefficients), M, sym, options)


@_window
def general_hamming(M: int, *, alpha: float = 0.54, sym: bool = True, **options: Any) -> Tensor:
    """`general_cosine` with the coefficients `alpha` and `1 - alpha`."""
    return _sample("general_hamming", _tapers.cosine_sum(alpha, 1 - alpha), M, sym, options)


@_window
def hamming(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """`general_cosine` with the coefficients 0.54 and 0.46."""
    return _sample("hamming", _tapers.cosine_sum(0.54, 0.46), M, sym, options)


@_window
def hann(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """One period of a raised cosine, from zero to zero."""
    return _sample("hann", _tapers.cosine_sum(0.5, 0.5), M, sym, options)


@_window
def kaiser(M: int, *, beta: float = 12.0, sym: bool = True, **options: Any) -> Tensor:
    """`i0(beta * sqrt(1 - x ** 2)) / i0(beta)`, for `x` from -1 to 1."""
    if beta < 0:
        raise ValueError(f"kaiser: beta cannot be negative, but got {beta}")
    return _sample("kaiser", _tapers.kaiser(beta), M, sym, options)


@_window
def nuttall(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """Nuttall's four-term `general_cosine` window with the lowest side lobes."""
    shape = _tapers.cosine_sum(0.3635819, 0.4891775, 0.1365995, 0.0106411)
    return _sample("nuttall", shape, M, sym, options)

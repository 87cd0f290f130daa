"""Window functions, which `signal.windows` builds on too."""

from __future__ import annotations

from math import pi

from ... import _C
from ..._C import Tensor
from ..._core.constants import DTYPES
from ..._core.define import composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # A window's values at points `n`, where it runs from 0 to `end`.
    Shape = Callable[[Tensor, int], Tensor]

_window = composite(method=False, factory=True)


def sample(name: str, shape: Shape, length: int, periodic: bool, options: dict[str, Any]) -> Tensor:
    """The window is computed in float64, and rounded once."""
    if length < 0:
        raise RuntimeError(f"{name} requires a non-negative window_length, but got {length}")
    window = _C.ones(length, **options)
    if not (window.is_floating_point() or window.is_complex()):
        raise RuntimeError(f"{name} expects a floating point dtype, but got {window.dtype}")
    if length > 1:
        points = _C.arange(length, dtype=DTYPES["float64"], device=window.device).detach()
        window.detach().copy_(shape(points, length - 1 + periodic))
    return window


def triangle(n: Tensor, end: int) -> Tensor:
    """Bartlett's shape."""
    return 1 - (2 * n / end - 1).abs()


def cosine_sum(*coefficients: float) -> Shape:
    """The shape whose harmonics have these sizes and alternate in sign."""

    def shape(n: Tensor, end: int) -> Tensor:
        total = _C.full_like(n, coefficients[0])
        for k, size in enumerate(coefficients[1:], 1):
            total = total + (-1) ** k * size * (2 * pi * k / end * n).cos()
        return total

    return shape


def kaiser(beta: float) -> Shape:
    """Kaiser's shape."""
    return lambda n, end: (2 * beta / end * (n * (end - n)).sqrt()).i0() / n.new_full((), beta).i0()


@_window
def bartlett_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """A triangle. A `periodic` window is one that is a point longer, without its last."""
    return sample("bartlett_window", triangle, window_length, periodic, options)


@_window
def blackman_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """`0.42 - 0.5 * cos(x) + 0.08 * cos(2 * x)` over one period."""
    return sample("blackman_window", cosine_sum(0.42, 0.5, 0.08), window_length, periodic, options)


@_window
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Any,
) -> Tensor:
    """`alpha - beta * cos(x)` over one period."""
    return sample("hamming_window", cosine_sum(alpha, beta), window_length, periodic, options)


@_window
def hann_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """`0.5 - 0.5 * cos(x)` over one period."""
    return sample("hann_window", cosine_sum(0.5, 0.5), window_length, periodic, options)


@_window
def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **options: Any
) -> Tensor:
    """`i0(beta * sqrt(1 - x ** 2)) / i0(beta)`, for `x` from -1 to 1."""
    return sample("kaiser_window", kaiser(beta), window_length, periodic, options)

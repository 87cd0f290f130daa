"""Finite differences, and integrals of sampled functions."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.constants import DTYPES
from ..._core.define import exported
from ..._dispatch.conditions import anywhere

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def _neighbours(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """All but the last element along `dim`, and all but the first."""
    length = input.size(dim)
    pairs = max(length - 1, 0)
    return input.narrow(dim, 0, pairs), input.narrow(dim, length - pairs, pairs)


@exported(out=True)
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it along `dim`, `n` times over. Bools are xor-ed.

    `prepend` and `append` are joined to the input first.
    """
    if input.dim() == 0 or n < 0:
        raise RuntimeError(
            f"diff: expected at least one dimension and n >= 0, but got shape "
            f"{list(input.shape)} and n={n}"
        )
    input.size(dim)  # checks its range
    if n == 0:
        return input.clone()
    if prepend is not None or append is not None:
        input = _C.cat([part for part in (prepend, input, append) if part is not None], dim)
    if input.numel() == 0 or n >= input.size(dim):
        return input.narrow(dim, 0, max(input.size(dim) - n, 0)).clone()
    for _ in range(n):
        before, after = _neighbours(input, dim)
        input = after ^ before if input.dtype == DTYPES["bool"] else after - before
    return input


def _doubled_areas(name: str, y: Tensor, x: Tensor | None, dx: float | None, dim: int) -> Tensor:
    if x is not None and dx is not None:
        raise TypeError(f"{name}() takes x or dx, but not both")
    if (
        y.dtype == DTYPES["bool"]
        or isinstance(dx, bool | complex)
        or (x is not None and x.dtype == DTYPES["bool"])
    ):
        raise RuntimeError(f"{name}: samples and spacing cannot be bool, nor dx complex")
    left, right = _neighbours(y, dim)
    if x is None:
        is_unit = dx is None and y.is_floating_point()
        return left + right if is_unit else (left + right) * (1.0 if dx is None else dx)
    dim = dim % y.dim() - y.dim()
    if x.dim() == 1:
        if len(x) != y.size(dim):
            raise RuntimeError(f"{name}: x has {len(x)} values for {y.size(dim)} sample points")
        x = x.view((-1,) + (1,) * (-dim - 1))
    before, after = _neighbours(x[(None,) * (y.dim() - x.dim())], dim)
    return (left + right) * (after - before)


@exported()
def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """The integral along `dim` of samples `y` taken at `x`, or `dx` apart, by default 1."""
    if x is None and y.is_floating_point() and type(dx) in (float, type(None)) and y.size(dim) > 1:
        # Even steps weigh all samples alike but the ends, so no tensor of areas is needed.
        ends = y.select(dim, 0) + y.select(dim, -1)
        if not anywhere(~ends.isfinite()):
            total = y.sum(dim).sub(ends, alpha=0.5)
            return total if dx is None else total * dx
    return _doubled_areas("trapezoid", y, x, dx, dim).sum(dim % y.dim() - y.dim()) / 2


@exported()
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """`trapezoid` up to each sample after the first."""
    areas = _doubled_areas("cumulative_trapezoid", y, x, dx, dim)
    return areas.cumsum(dim % y.dim() - y.dim()) / 2


def _even_slopes(f: Tensor, step: Any, edge_order: int) -> list[Tensor]:
    inside = (f[..., 2:] - f[..., :-2]) / (2 * step)
    if edge_order == 1:
        return [(f[..., 1:2] - f[..., :1]) / step, inside, (f[..., -1:] - f[..., -2:-1]) / step]
    first = -1.5 * f[..., :1] + 2 * f[..., 1:2] - 0.5 * f[..., 2:3]
    last = 1.5 * f[..., -1:] - 2 * f[..., -2:-1] + 0.5 * f[..., -3:-2]
    return [first / step, inside, last / step]


def _uneven_slopes(f: Tensor, coordinates: Tensor, edge_order: int) -> list[Tensor]:
    """The slopes of the parabola through each three points, from divided differences."""
    steps = diff(coordinates)
    chords = diff(f) / steps
    bends = diff(chords) / (steps[:-1] + steps[1:])
    first, inside, last = chords[..., :1], chords[..., :-1] + bends * steps[:-1], chords[..., -1:]
    if edge_order == 1:
        return [first, inside, last]
    return [first - bends[..., :1] * steps[:1], inside, last + bends[..., -1:] * steps[-1:]]


@exported()
def gradient(
    input: Tensor,
    *,
    spacing: float | Tensor | Sequence[float | Tensor] | None = None,
    dim: int | Sequence[int] | None = None,
    edge_order: int = 1,
) -> tuple[Tensor, ...]:
    """The slope along each of `dim` of a sampled function, by central differences.

    `spacing` is one step, or for each dimension a step or a vector of coordinates. The ends use
    one-sided differences that are accurate to `edge_order`, 1 or 2.
    """
    chosen: Any = tuple(range(input.dim())) if dim is None else dim
    dims: Sequence[int] = chosen if isinstance(chosen, list | tuple) else [chosen]
    lengths = [input.size(d) for d in dims]
    given: Any = 1 if spacing is None else spacing
    steps = given if isinstance(given, list | tuple) else [given] * len(dims)
    if input.dtype == DTYPES["uint8"]:
        raise RuntimeError("gradient: uint8 is not supported, since its differences wrap")
    if len(steps) != len(dims) or len({d % input.dim() for d in dims}) != len(dims):
        raise RuntimeError(
            f"gradient: expected distinct dimensions with a spacing each, but got {list(dims)} "
            f"and {len(steps)} spacings"
        )
    if edge_order not in (1, 2) or any(length <= edge_order for length in lengths):
        raise RuntimeError(
            f"gradient: edge_order must be 1 or 2, and below each of the sizes {lengths}, "
            f"but is {edge_order}"
        )
    results = []
    for d, step, length in zip(dims, steps, lengths, strict=True):
        samples = input.transpose(d, -1)
        if not isinstance(step, Tensor) or step.dim() == 0:
            parts = _even_slopes(samples, step, edge_order)
        elif step.shape == (length,):
            parts = _uneven_slopes(samples.to(_C.result_type(samples, step)), step, edge_order)
        else:
            raise RuntimeError(f"gradient: {length} samples have coordinates {list(step.shape)}")
        results.append(_C.cat([part.transpose(d, -1) for part in parts], d))
    return tuple(results)

"""Grids of values and of coordinates."""

from __future__ import annotations

from math import comb, inf

from ... import _C
from ..._C import Tensor
from ..._core.constants import NAMED
from ..._core.define import composite
from .._shared import spread_or_listed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_BOOL, _INT64 = NAMED["bool"], NAMED["int64"]
_POSITIONS_AT_A_TIME = 1 << 16


@composite(method=False)
def meshgrid(
    *tensors: Tensor | Sequence[Tensor], indexing: str | None = None
) -> tuple[Tensor, ...]:
    """Each vector as a view over the grid of them all. "xy" indexing swaps the first two axes."""
    return _C._meshgrid(spread_or_listed(tensors), indexing)


def _check_vector(operation: str, tensor: Tensor) -> None:
    if tensor.dim() != 1:
        raise RuntimeError(f"{operation}: Expect a 1D vector, but got shape {list(tensor.shape)}")


@composite(method=False)
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element from every vector."""
    return _C._cartesian_prod(tensors)


def _choices(length: int, r: int, with_replacement: bool, device: Any) -> Tensor:
    """The positions that `combinations` takes, a row for each choice."""
    from itertools import chain, combinations, combinations_with_replacement, islice

    pool = length + r - 1 if with_replacement else length
    # Choosing 64 of 128 is already more than can be counted, and larger counts are slow to find.
    if min(r, pool - r) > 64 or (count := comb(pool, r)) * r >= 1 << 63:
        raise RuntimeError(f"combinations: there are too many ways to choose {r} of {length}")
    # Allocated first, so that a result too large for memory is refused before any work.
    positions = _C.empty(count * r, dtype=_INT64, device=device)
    if count and not positions.is_meta:
        choose = combinations_with_replacement if with_replacement else combinations
        pending = chain.from_iterable(choose(range(length), r))
        for part in positions.split(_POSITIONS_AT_A_TIME):
            part.copy_(_C.tensor(list(islice(pending, len(part))), device="cpu"))
    return positions.view(count, r)


@composite(method=False)
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to choose `r` elements of a vector, in order of position."""
    _check_vector("combinations", input)
    if r < 0:
        raise RuntimeError(f"combinations: Expect a non-negative number, but got {r}")
    if r == 0:
        return input.new_empty(0)
    return input[_choices(len(input), r, with_replacement, input.device)]


@composite(out="exact")
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """`nonzero`, cut or filled to exactly `size` rows."""
    if size < 0:
        raise RuntimeError(f"nonzero_static: 'size' must be non-negative, not {size}")
    result = input.new_full((size, input.dim()), fill_value, dtype=_INT64)
    if not input.is_meta:
        found = input.nonzero()[:size]
        result[: len(found)] = found
    return result


@composite(method=False)
def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """The coordinates, in a tensor of `shape`, of positions in its flattened form."""
    if indices.is_floating_point() or indices.is_complex() or indices.dtype is _BOOL:
        raise TypeError(f"unravel_index: expected integer indices, but got {indices.dtype}")
    sizes = (shape,) if isinstance(shape, int) else shape
    if not isinstance(sizes, tuple | list) or not all(isinstance(size, int) for size in sizes):
        raise TypeError(f"unravel_index: expected an int or a sequence of ints, not {shape!r}")
    if any(size < 0 for size in sizes):
        raise ValueError(f"unravel_index: the shape {tuple(sizes)} has a negative size")
    coordinates, rest = [], indices.long()
    for size in reversed(sizes):
        coordinates.append(rest % size)
        rest = rest // size
    return tuple(reversed(coordinates))


@composite(method=False, factory=True)
def tril_indices(row: int, col: int, offset: int = 0, **options: Any) -> Tensor:
    """The rows and the columns of the elements that `tril` keeps."""
    return _C._triangle_indices(row, col, offset, False, **options)


@composite(method=False, factory=True)
def triu_indices(row: int, col: int, offset: int = 0, **options: Any) -> Tensor:
    """The rows and the columns of the elements that `triu` keeps."""
    return _C._triangle_indices(row, col, offset, True, **options)


def _made_from(values: Tensor, options: dict[str, Any]) -> Tensor:
    result = _C.empty(values.shape, **options)
    result.detach().copy_(values)
    return result


@composite(method=False, factory=True, out="flat")
def logspace(
    start: complex | Tensor,
    end: complex | Tensor,
    steps: int,
    base: float = 10.0,
    **options: Any,
) -> Tensor:
    """`base` to the powers `linspace(start, end, steps)`."""
    plain: dict[str, Any] = {"device": options.get("device"), "requires_grad": False}
    ends = _C.linspace(start, end, 2, dtype=options.get("dtype"), **plain)
    options |= {"dtype": ends.dtype, "device": ends.device}
    if not (ends.is_floating_point() or ends.is_meta):
        start, end = ends.tolist()
    wide = NAMED["complex128" if ends.is_complex() else "float64"]
    exponents = _C.linspace(start, end, steps, dtype=wide, **plain)
    return _made_from(base**exponents, options)


@composite(name="range", method=False, factory=True, out="flat")
def inclusive_range(start: float, end: float, step: float = 1, **options: Any) -> Tensor:
    """`arange` with `end` included, and in the default floating dtype."""
    import warnings

    warnings.warn("range is deprecated, as it includes its end; use arange", stacklevel=2)
    if step == 0 or not 0 <= (end - start) / step < inf:
        raise RuntimeError(f"range: cannot go from {start} to {end} in steps of {step}")
    count = int((end - start) / step) + 1
    device = options.get("device")
    positions = _C.arange(count, dtype=NAMED["float64"], device=device, requires_grad=False)
    return _made_from(start + step * positions, options)


@composite(method=False, factory=True)
def empty_permuted(size: Sequence[int], physical_layout: Sequence[int], **options: Any) -> Tensor:
    """`empty`, with the dimensions in memory in the given order, the slowest first."""
    if sorted(physical_layout) != list(range(len(size))):
        raise RuntimeError(
            f"empty_permuted: {physical_layout} does not order {len(size)} dimensions"
        )
    strides, step = [0] * len(size), 1
    for dim in reversed(physical_layout):
        strides[dim] = step
        step *= max(size[dim], 1)
    return _C.empty_strided(size, strides, **options)


@composite(method=False)
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """The powers of a vector from `N - 1` down to 0, as columns; or upwards if `increasing`."""
    if x.dim() != 1 or (N is not None and N < 0):
        raise RuntimeError(f"vander: expected a vector and N >= 0, not {list(x.shape)} and {N}")
    count = len(x) if N is None else N
    factors = _C.cat([x.new_ones(len(x), 1), x.unsqueeze(1).expand(-1, max(count - 1, 0))], 1)
    powers = factors[:, :count].cumprod(1)
    return powers if increasing else powers.flip(1)

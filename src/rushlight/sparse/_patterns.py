"""Where the entries of a sparse tensor are.

An entry's place is its index in each dimension that is not dense, those of a batch included.
`places` has a row for each such dimension and a column for each entry, in the order of storage.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import rushlight as torch

from .._C import Tensor

COO, CSR, CSC = torch.sparse_coo, torch.sparse_csr, torch.sparse_csc
Shape = tuple[int, ...]
# A matrix for the kernels: its rows, its columns, and which of the two are offsets.
Lines = tuple[Tensor, Tensor, int | None]


def keys_of(places: Tensor, shape: Sequence[int]) -> Tensor:
    """Each place as its position in row-major order."""
    if not shape:
        return places.new_zeros(places.size(1))
    keys = places[0]
    for dim in range(1, len(shape)):
        keys = places[dim].add(keys, alpha=shape[dim])
    return keys


def is_increasing(keys: Tensor) -> bool:
    return bool((keys[1:] > keys[:-1]).all())


def merge(places: Tensor, shape: Sequence[int]) -> tuple[Tensor, Tensor | None]:
    """The distinct places in order, and which of them each entry has. None if nothing moves."""
    keys = keys_of(places, shape)
    if is_increasing(keys):
        return places, None
    keys, groups = keys.unique(return_inverse=True)
    distinct = []
    for size in reversed(shape[1:]):
        quotient = keys // size
        distinct.append(keys.sub(quotient, alpha=size))
        keys = quotient
    return torch.stack([keys, *reversed(distinct)])[: len(shape)], groups


def add_up(values: Tensor, groups: Tensor | None, count: int) -> Tensor:
    """The total of each group that `merge` found."""
    if groups is None:
        return values
    return values.new_zeros(count, *values.shape[1:]).index_add_(0, groups, values)


def pairs_of_equals(wanted: Tensor, held: Tensor) -> tuple[Tensor, Tensor]:
    """Every pair of positions at which the two vectors agree, in the order of `wanted`."""
    ordered, order = held.sort(stable=True)
    first = torch.searchsorted(ordered, wanted)
    counts = torch.searchsorted(ordered, wanted, right=True) - first
    positions = torch.repeat_interleave(counts)
    shifts = first + counts - counts.cumsum(0)
    return positions, order[shifts[positions] + torch.arange(len(positions))]


def offsets_of(indices: Tensor, size: int) -> Tensor:
    """Where each number up to `size` starts, once the indices are sorted."""
    return torch.bincount(indices + 1, minlength=size + 1).cumsum(0)


def _check_range(least: int, most: int, size: int, dim: int) -> None:
    if least < 0:
        raise RuntimeError(f"found negative index {least} for dim {dim}")
    if most >= size:
        raise RuntimeError(
            f"size is inconsistent with indices: dim {dim} has size {size} and index {most}"
        )


def check_bounds(indices: Tensor, size: int, dim: int) -> None:
    if indices.numel():
        least, most = indices.aminmax()
        _check_range(int(least), int(most), size, dim)


class Coordinates:
    """The places as they are. Unless `is_coalesced`, they may repeat, and then their values add."""

    layout = COO
    batch: Shape = ()

    def __init__(self, indices: Tensor, shape: Sequence[int], is_coalesced: bool = False) -> None:
        self.indices, self.shape, self.count = indices, tuple(shape), indices.size(1)
        self.is_coalesced = is_coalesced or self.count < 2

    def parts(self) -> dict[str, Tensor]:
        return {"indices": self.indices}

    @cached_property
    def lines(self) -> Lines:
        return self.indices[0], self.indices[1], None

    def places(self) -> Tensor:
        return self.indices

    def clone(self) -> Coordinates:
        return Coordinates(self.indices.clone(), self.shape, self.is_coalesced)

    def check(self, is_strict: bool) -> None:
        """Raise if an index is out of bounds. If `is_strict`, do so for a false claim of order."""
        if self.count:
            extremes = (each.tolist() for each in self.indices.aminmax(dim=1))
            for dim, (least, most) in enumerate(zip(*extremes, strict=True)):
                _check_range(least, most, self.shape[dim], dim)
        if is_strict and self.is_coalesced and not is_increasing(keys_of(self.indices, self.shape)):
            raise RuntimeError("cannot set is_coalesced: these indices repeat or are out of order")


class Compressed:
    """A batch of matrices by rows (CSR) or columns (CSC), with `count` entries in each.

    `offsets` says where each line starts, and `indices` where in its line an entry is.
    """

    is_coalesced = True

    def __init__(
        self, layout: torch.layout, offsets: Tensor, indices: Tensor, shape: Sequence[int]
    ) -> None:
        self.layout, self.offsets, self.indices, self.shape = layout, offsets, indices, tuple(shape)
        self.batch, self.count = self.shape[:-2], indices.size(-1)
        self.lines: Lines = (offsets, indices, 0) if layout is CSR else (indices, offsets, 1)

    def parts(self) -> dict[str, Tensor]:
        names = ("crow", "col") if self.layout is CSR else ("ccol", "row")
        return {f"{names[0]}_indices": self.offsets, f"{names[1]}_indices": self.indices}

    def _line_of_each(self) -> Tensor:
        """The line of each entry, counted through the whole batch."""
        lengths = self.offsets.diff().flatten().long()
        return torch.repeat_interleave(lengths, output_size=self.indices.numel())

    def places(self) -> Tensor:
        outer = (*self.batch, self.offsets.size(-1) - 1)
        lines = self._line_of_each()
        *batch, line = (
            torch.unravel_index(lines, outer) if self.batch and len(lines) else [lines] * len(outer)
        )
        within = self.indices.flatten().long()
        return torch.stack([*batch, *((line, within) if self.layout is CSR else (within, line))])

    def clone(self) -> Compressed:
        return Compressed(self.layout, self.offsets.clone(), self.indices.clone(), self.shape)

    def transposed(self) -> Compressed:
        shape = (*self.batch, self.shape[-1], self.shape[-2])
        return Compressed(CSC if self.layout is CSR else CSR, self.offsets, self.indices, shape)

    def check(self, is_strict: bool) -> None:
        """Raise if an index is out of bounds. If `is_strict`, each line's must also increase."""
        offsets, (outer, inner) = self.offsets, self.parts()
        is_covering = (offsets[..., 0] == 0).all() and (offsets[..., -1] == self.count).all()
        if not is_covering or (offsets[..., 1:] < offsets[..., :-1]).any():
            raise RuntimeError(f"{outer} must rise from 0 to {self.count}, the number of entries")
        dim = len(self.shape) - (1 if self.layout is CSR else 2)
        check_bounds(self.indices, self.shape[dim], dim)
        if is_strict:
            keys = self.indices.flatten().long().add(self._line_of_each(), alpha=self.shape[dim])
            if not is_increasing(keys):
                raise RuntimeError(f"{inner} must be sorted and distinct within each line")


Pattern = Coordinates | Compressed


def are_same(first: Pattern, second: Pattern) -> bool:
    """Whether two patterns have the same places in the same order."""
    if first is second:
        return True
    if (first.layout, first.shape, first.count) != (second.layout, second.shape, second.count):
        return False
    return all(map(Tensor.equal, first.parts().values(), second.parts().values()))


def compress(layout: torch.layout, places: Tensor, shape: Shape) -> Compressed:
    """The pattern of distinct, sorted places, whose last two rows are lines and positions."""
    batch, lines = shape[:-2], shape[-2]
    matrices = math.prod(batch)
    count = places.size(1) // max(matrices, 1)
    if not batch:
        return Compressed(layout, offsets_of(places[0], lines), places[1].clone(), shape)
    lengths = torch.bincount(keys_of(places[:-1], shape[:-1]), minlength=matrices * lines)
    offsets = torch.constant_pad_nd(lengths.view(*batch, lines).cumsum(-1), (1, 0))
    if (offsets[..., -1] != count).any():
        raise RuntimeError(
            f"in {layout}, each matrix of a batch needs the same number of specified elements"
        )
    return Compressed(layout, offsets, places[-1].clone().view(*batch, count), shape)


def arrange(
    layout: torch.layout, places: Tensor, shape: Shape, values: Tensor
) -> tuple[Pattern, Tensor]:
    """Entries in any order, as a coalesced pattern in `layout` and its values."""
    if layout not in (COO, CSR, CSC):
        raise NotImplementedError(f"the sparse layouts are {COO}, {CSR} and {CSC}, not {layout}")
    if layout is not COO and len(shape) < 2:
        raise RuntimeError(f"{layout} needs two sparse dimensions, and there are {len(shape)}")
    if layout is CSC:
        turned = torch.cat([places[:-2], places[-2:].flip(0)])
        pattern, values = arrange(CSR, turned, (*shape[:-2], shape[-1], shape[-2]), values)
        assert isinstance(pattern, Compressed)
        return pattern.transposed(), values
    distinct, groups = merge(places, shape)
    values = add_up(values, groups, distinct.size(1))
    if layout is COO:
        return Coordinates(distinct, shape, True), values
    return compress(layout, distinct, shape), values

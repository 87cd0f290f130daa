"""Reading and writing by index, where the table, the indices or the values are samples."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor, _Primitive
from ..._core.constants import DTYPES
from ..primitives import tensors_in
from .samples import NeedsOneSample, Samples, place_of, rewrite, rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ALL = slice(None)


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype in (DTYPES["bool"], DTYPES["uint8"])


def _items(key: Any) -> list[Any] | None:
    """The parts of a key, with lists and arrays as tensors. None for the rarest forms."""
    if type(key) is list and not all(isinstance(item, int) for item in key):
        return None
    items = []
    for item in key if isinstance(key, tuple) else (key,):
        if isinstance(item, list | tuple | range) or (
            not isinstance(item, Tensor) and getattr(item, "ndim", 0) != 0
        ):
            item = _C.as_tensor(item) if len(item) else _C.arange(0)
        if isinstance(item, bool) or (_is_mask(item) and not item.ndim):
            return None
        items.append(item)
    return items


class _Lookup:
    """A key as a view of the table, and an index tensor for each of that view's first dimensions.

    It is made within the level, so all of it is in terms of one sample.
    """

    def __init__(self, level: Samples, table: Tensor, items: list[Any]) -> None:
        taken = sum(
            item.ndim if _is_mask(item) else item is not None and item is not ... for item in items
        )
        basic: list[Any] = []
        indices: dict[int, Tensor] = {}
        dim = 0
        for item in items:
            if not isinstance(item, Tensor):
                basic.append(item)
                dim += table.ndim - taken if item is ... else item is None or type(item) is slice
                continue
            if _is_mask(item) and level.holds(item):
                raise NeedsOneSample(level, "indexing with a mask")
            for index in item.nonzero().unbind(1) if _is_mask(item) else (item,):
                indices[dim] = index
                basic.append(_ALL)
                dim += 1
            if _is_mask(item):
                masked = table[tuple(basic)].shape[dim - item.ndim : dim]
                if masked != item.shape:
                    raise IndexError(
                        f"The shape of the mask {list(item.shape)} does not match {list(masked)}"
                    )
        view = table[tuple(basic)]
        self.table = view.movedim(tuple(indices), tuple(range(len(indices)))) if indices else view
        self.indices = list(indices.values())
        self.rank = max((index.ndim for index in self.indices), default=0)
        # An index with no dimensions counts as an int. The others keep their place if adjacent.
        remaining = [d for d in range(view.ndim) if d not in indices or indices[d].ndim]
        places = [place for place, d in enumerate(remaining) if d in indices]
        self.place = places[0] if places and places[-1] - places[0] < len(places) else 0

    def key(self, level: Samples, is_table_batched: bool) -> tuple[Tensor, ...]:
        """For the batch of `table`. It selects a batch, and then the dimensions of the indices."""
        indices = [level.padded(index, self.rank) for index in self.indices]
        if not is_table_batched:
            return tuple(indices)
        samples = _C.arange(level.batch_size, device=self.table.device)
        return samples.view(level.batch_size, *[1] * self.rank), *indices

    def dims(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Where the dimensions of the indices are in such a selection, and where they belong."""
        first = tuple(range(1, 1 + self.rank))
        return first, tuple(self.place + dim for dim in first)


@rule("get_item")
def _get_item(level: Samples, op: _Primitive, input: Tensor, key: Any) -> Any:
    if (items := level.within(_items, key)) is None:
        return NotImplemented
    items = [item.__index__() if _is_plain_int(level, item) else item for item in items]
    if not any(isinstance(item, Tensor) for item in items):
        return level.wrap(input._payload[(_ALL, *level.within(_with_int_bounds, items))])
    lookup = level.within(_Lookup, level, input, items)
    selected = level.unwrap(lookup.table)[lookup.key(level, level.holds(lookup.table))]
    return level.wrap(selected.movedim(*lookup.dims()))


def _is_plain_int(level: Samples, item: Any) -> bool:
    return isinstance(item, Tensor) and not (
        item.ndim or level.holds(item) or item.is_floating_point()
    )


def _with_int_bounds(items: list[Any]) -> list[Any]:
    def bound(value: Any) -> Any:
        return value.__index__() if isinstance(value, Tensor) else value

    return [
        slice(bound(x.start), bound(x.stop), bound(x.step)) if type(x) is slice else x
        for x in items
    ]


def _without_leading_ones(value: Tensor, ndim: int) -> Tensor:
    while value.ndim > ndim and len(value) == 1:
        value = value[0]
    return value


def _fill_under_mask(input: Tensor, dim: int, mask: Tensor, value: Tensor, adds: bool) -> None:
    """A mask that differs between samples selects no shape, but it can take one value."""
    chosen = mask.bool()[(..., *[None] * (input.ndim - dim - mask.ndim))].expand(input.shape)
    value = value.reshape(())
    input.copy_(_C.where(chosen, input + value if adds else value, input))


def _put(level: Samples, input: Tensor, items: list[Any], value: Tensor, accumulate: bool) -> None:
    parts = [i for i, item in enumerate(items) if type(item) is not slice or item != _ALL]
    mask = items[parts[0]] if len(parts) == 1 else None
    if _is_mask(mask) and level.holds(mask) and value.numel() == 1:
        level.within(_fill_under_mask, input, parts[0], mask, value, accumulate)
        return
    lookup = level.within(_Lookup, level, input, items)
    if not lookup.indices:
        level.within(lambda: lookup.table.copy_(_without_leading_ones(value, lookup.table.ndim)))
        return
    ndim = lookup.rank + lookup.table.ndim - len(lookup.indices)
    values = level.padded(level.within(_without_leading_ones, value, ndim), ndim)
    lookup.table._payload.index_put_(
        lookup.key(level, True), values.movedim(*lookup.dims()[::-1]), accumulate
    )


@rule("set_item")
def _set_item(level: Samples, op: _Primitive, input: Tensor, key: Any, value: Any) -> Any:
    if (items := level.within(_items, key)) is None:
        return NotImplemented
    if not isinstance(value, Tensor):
        value = level.within(_C.as_tensor, value, input.dtype, input.device)
    elif any(isinstance(item, Tensor) and item.ndim for item in items) and not value.ndim:
        value = level.within(value.to, input.dtype)
    _put(level, input, items, value, False)
    return None


@rule("index_put index_put_")
def _index_put(
    level: Samples, op: _Primitive, input: Tensor, indices: Any, values: Tensor, accumulate: bool
) -> Any:
    if (items := _items(tuple(indices))) is None or not items or values.dtype is not input.dtype:
        return NotImplemented
    target = input if op.mutates else level.wrap(level.batch_of(input).clone())
    _put(level, target, items, values, accumulate)
    return target


def _along(index: Tensor, like: Tensor, dim: int) -> Tensor:
    """A vector of positions along `dim`, repeated to the shape of `like` in the others."""
    shape = list(like.shape)
    shape[dim] = index.numel()
    return index.view([size if d == dim else 1 for d, size in enumerate(shape)]).expand(shape)


@rewrite("index_select")
def _index_select(input: Tensor, dim: int, index: Tensor, out: None) -> Any:
    if not input.ndim or index.ndim > 1:
        return NotImplemented
    dim = place_of(dim, input.ndim)
    return input.gather(
        dim, _along(index.long() if index.dtype is DTYPES["int32"] else index, input, dim)
    )


@rule("index_add index_add_ index_copy index_copy_ index_fill index_fill_")
def _write_slices(
    level: Samples, op: _Primitive, input: Tensor, dim: int, index: Tensor, source: Any, *rest: Any
) -> Any:
    if not input.ndim or index.ndim > 1:
        return NotImplemented
    dim, kind = place_of(dim, input.ndim), op.name.split("_")[1]
    examples = [level.example(value) for value in (index, source)]
    op(level.example(input).detach().clone(), dim, *examples, *rest)

    def scatter() -> Tensor:
        positions, values = _along(index.long(), input, dim), source
        if kind == "fill":
            positions = positions.where(positions >= 0, positions + input.size(dim))
            values = _C.as_tensor(source, input.dtype, input.device).expand(positions.shape)
        elif kind == "add" and rest[0] != 1:
            values = source * rest[0]
        name = ("scatter_add" if kind == "add" else "scatter") + "_" * op.mutates
        return getattr(input, name)(dim, positions, values.reshape(positions.shape))

    return level.within(scatter)


@rewrite("take")
def _take(input: Tensor, index: Tensor, out: None) -> Any:
    return input.flatten()[index] if index.dtype is DTYPES["int64"] else NotImplemented


@rewrite("take_along_dim")
def _take_along(input: Tensor, indices: Tensor, dim: int | None, out: None) -> Any:
    return input.flatten().take_along_dim(indices.flatten(), 0) if dim is None else NotImplemented


@rule("masked_fill fill_")
def _fill_with_sample(level: Samples, op: _Primitive, input: Tensor, *rest: Any) -> Any:
    value = rest[op.positions["value"] - 1]
    if not level.holds(value) or value.ndim:
        return NotImplemented
    if op.mutates:
        return level.within(input.copy_, value)
    return level.within(lambda: _C.where(rest[0], value.to(input.dtype), input))


@rule("embedding")
def _embedding(
    level: Samples, op: _Primitive, weight: Tensor, indices: Tensor, padding: int, *flags: bool
) -> Any:
    if flags[0] or weight.ndim != 2:  # counts of the indices scale the gradient
        return NotImplemented
    if not level.holds(weight):
        return level.wrap(op(weight, indices._payload, padding, *flags))

    def look_up() -> Tensor:
        rows = weight.index_select(0, indices.flatten()).view(*indices.shape, weight.size(1))
        if padding < 0:
            return rows
        return _C.where((indices == padding)[..., None], rows.detach(), rows)

    return level.within(look_up)


@rule("one_hot")
def _one_hot(level: Samples, op: _Primitive, classes: Tensor, count: int) -> Any:
    if count < 0:
        raise NeedsOneSample(level, "one_hot without num_classes")
    return level.wrap(op(classes._payload, count))


@rule("searchsorted")
def _search(level: Samples, op: _Primitive, ordered: Tensor, input: Any, *rest: Any) -> Any:
    *options, sorter, out = rest
    if ordered.ndim == 1 and not level.holds_any(tensors_in((ordered, sorter))):
        return level.wrap(op(ordered, input._payload, *rest))
    if not isinstance(input, Tensor) or not ordered.ndim:
        return NotImplemented
    values = level.batch_of(input)
    if ordered.ndim == 1:
        values = values.reshape(level.batch_size, input.numel())
    order = None if sorter is None else level.batch_of(sorter)
    found = op(level.batch_of(ordered), values, *options, order, out)
    return level.wrap(found.view(level.batch_size, *input.shape))


@rewrite("bucketize")
def _bucketize(input: Any, boundaries: Tensor, out_int32: bool, right: bool, out: None) -> Any:
    if boundaries.ndim != 1:
        return NotImplemented
    return _C.searchsorted(boundaries, input, out_int32=out_int32, right=right)

"""Moving, picking and joining entries. A result is a copy, unless it only transposes CSR or CSC."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor, _Primitive
from ._entries import (
    assemble,
    in_layout,
    is_sparse,
    linear,
    open_up,
    overwrite,
    pattern_of,
    rule,
    unsupported,
    with_sparse_dims,
    wrap,
)
from ._patterns import COO, Compressed, Coordinates, pairs_of_equals


def wrap_dim(dim: int, ndim: int) -> int:
    if not -max(ndim, 1) <= dim < max(ndim, 1):
        raise IndexError(f"Dimension out of range: {dim}, for a tensor of {ndim} dimensions")
    return dim % max(ndim, 1)


def _outline(tensor: Tensor) -> Tensor:
    """A dense tensor of this shape and no memory, on which an operation checks its arguments."""
    return torch.empty((), device="meta").expand(tensor.shape)


def _replaced(items: Sequence[Any], position: int, *new: Any) -> tuple[Any, ...]:
    return (*items[:position], *new, *items[position + 1 :])


def _with_row(places: Tensor, dim: int, *rows: Tensor) -> Tensor:
    return torch.cat([places[:dim], *(row[None] for row in rows), places[dim + 1 :]])


def permuted(tensor: Tensor, order: Sequence[int]) -> Tensor:
    order, entries = list(order), tensor._payload
    pattern, dims = entries.pattern, len(entries.pattern.shape)
    if sorted(order[:dims]) != list(range(dims)):
        raise RuntimeError("a sparse dimension cannot change places with a dense one")

    def make() -> Tensor:
        values = entries.values.permute(0, *(dim - dims + 1 for dim in order[dims:]))
        if isinstance(pattern, Compressed) and order[:dims] == [
            *range(dims - 2),
            dims - 1,
            dims - 2,
        ]:
            return wrap(pattern.transposed(), values)
        shape = [pattern.shape[dim] for dim in order[:dims]]
        is_sorted = (
            pattern.layout is COO and pattern.is_coalesced and order[:dims] == sorted(order[:dims])
        )
        moved = Coordinates(pattern.places()[order[:dims]], shape, is_sorted)
        return in_layout(wrap(moved, values.clone()), pattern.layout)

    def pullback(grad: Tensor) -> Tensor:
        grad = with_sparse_dims(grad, dims) if is_sparse(grad) else grad
        return grad.permute(sorted(range(len(order)), key=order.__getitem__))

    return linear(make, [tensor], pullback)


@rule("t T mT transpose swapaxes swapdims permute movedim H mH")
def _permute(op: _Primitive, tensor: Tensor, *args: Any) -> Tensor:
    # Each size of this tensor says which dimension it came from.
    numbered = torch.empty((), device="meta").expand(tuple(range(tensor.dim())))
    result = permuted(tensor, op(numbered, *args).shape)
    return result.conj() if op.name in ("H", "mH") else result


@rule("t_ transpose_")
def _permute_in_place(op: _Primitive, tensor: Tensor, *args: Any) -> Tensor:
    return overwrite(op.name, tensor, getattr(tensor.clone(), op.name[:-1])(*args))


@rule("unsqueeze")
def _unsqueeze(op: Any, tensor: Tensor, dim: int) -> Tensor:
    dim = wrap_dim(dim, tensor.dim() + 1)
    pattern, values = open_up(tensor)
    places, shape = pattern.places(), pattern.shape
    if dim > len(shape):
        return assemble(pattern.clone(), values.unsqueeze(dim - len(shape) + 1).clone())
    places = torch.cat([places[:dim], places.new_zeros(1, len(values)), places[dim:]])
    return assemble(Coordinates(places, (*shape[:dim], 1, *shape[dim:])), values.clone())


@rule("select")
def _select(op: Any, tensor: Tensor, dim: int, index: int) -> Tensor:
    _outline(tensor).select(dim, index)
    dim, index = dim % tensor.dim(), index % tensor.size(dim)
    pattern, values = open_up(tensor)
    places, shape = pattern.places(), pattern.shape
    if dim >= len(shape):
        return assemble(pattern.clone(), values.select(dim - len(shape) + 1, index).clone())
    kept = (places[dim] == index).nonzero().flatten()
    if len(shape) == 1:
        return values[kept].sum(0, dtype=values.dtype)
    rest = Coordinates(
        _with_row(places[:, kept], dim),
        _replaced(shape, dim),
        tensor.is_sparse and pattern.is_coalesced,
    )
    result = assemble(rest, values[kept])
    if dim < len(pattern.batch):
        return in_layout(result, pattern.layout)
    return result if tensor.is_sparse else result.coalesce()


@rule("unbind")
def _unbind(op: _Primitive, tensor: Tensor, dim: int) -> tuple[Tensor, ...]:
    return tuple(tensor.select(dim, index) for index in range(tensor.size(dim)))


@rule("narrow")
def _narrow(op: Any, tensor: Tensor, dim: int, start: Any, length: int) -> Tensor:
    _outline(tensor).narrow(dim, start := operator.index(start), length)
    dim, start = dim % tensor.dim(), start + tensor.size(dim) * (start < 0)
    pattern, values = open_up(tensor)
    places, shape = pattern.places(), pattern.shape
    if dim >= len(shape):
        return assemble(pattern.clone(), values.narrow(dim - len(shape) + 1, start, length).clone())
    kept = ((places[dim] >= start) & (places[dim] < start + length)).nonzero().flatten()
    places = places[:, kept]
    places[dim] -= start
    part = Coordinates(
        places, _replaced(shape, dim, length), tensor.is_sparse and pattern.is_coalesced
    )
    return in_layout(assemble(part, values[kept]), pattern.layout)


@rule("index_select")
def _index_select(op: Any, tensor: Tensor, dim: int, index: Tensor) -> Tensor:
    if is_sparse(index):
        raise unsupported("index_select", " as indices")
    dim, size = wrap_dim(dim, tensor.dim()), tensor.size(dim)
    if index.dim() > 1 or index.dtype not in (torch.int32, torch.int64):
        raise IndexError(
            f"index_select needs a vector of integers, not {index.dtype} {list(index.shape)}"
        )
    if ((index < -size) | (index >= size)).any():
        raise IndexError(f"index_select: an index is out of range for a dimension of size {size}")
    index = index.flatten().long() % max(size, 1)
    pattern, values = open_up(tensor)
    places, shape = pattern.places(), pattern.shape
    if dim >= len(shape):
        return assemble(pattern.clone(), values.index_select(dim - len(shape) + 1, index))
    positions, kept = pairs_of_equals(index, places[dim])
    picked = Coordinates(
        _with_row(places[:, kept], dim, positions), _replaced(shape, dim, len(index))
    )
    return in_layout(assemble(picked, values[kept]), pattern.layout)


@rule("__getitem__")
def _get_item(op: _Primitive, tensor: Tensor, key: Any) -> Tensor:
    items = key if isinstance(key, tuple) else (key,)
    items = tuple(
        int(item)
        if isinstance(item, Tensor) and item.dim() == 0 and item.dtype == torch.int64
        else item
        for item in items
    )
    if not is_sparse(tensor) or any(
        isinstance(item, Tensor | list | tuple | bool) for item in items
    ):
        raise unsupported("indexing with a tensor or list", ", though index_select is")
    _outline(tensor)[items]
    spanned = tensor.dim() - sum(item is not None and item is not ... for item in items)
    dim = 0
    for item in items:
        if item is ...:
            dim += spanned
        elif item is None:
            tensor, dim = tensor.unsqueeze(dim), dim + 1
        elif not isinstance(item, slice):
            tensor = tensor.select(dim, operator.index(item))
        else:
            kept = range(tensor.size(dim))[item]
            if kept.step != 1:
                tensor = tensor.index_select(dim, torch.arange(len(kept)) * kept.step + kept.start)
            elif len(kept) != tensor.size(dim):
                tensor = tensor.narrow(dim, kept.start, len(kept))
            dim += 1
    return tensor


def expanded(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """A sparse tensor with its entries repeated to fill a shape that it broadcasts to."""
    while tensor.dim() < len(shape):
        tensor = tensor.unsqueeze(0)
    for dim, size in enumerate(shape):
        if tensor.size(dim) != size:
            tensor = tensor.index_select(dim, torch.zeros(size, dtype=torch.int64))
    return tensor


@rule("cat")
def _cat(op: Any, tensors: Sequence[Tensor], dim: int) -> Tensor:
    if not all(map(is_sparse, tensors)):
        raise RuntimeError("sparse tensors cannot be concatenated with dense ones")
    shape = torch.cat([_outline(each) for each in tensors], dim).shape
    dim, dims = dim % len(shape), len(pattern_of(tensors[0]).shape)
    all_places, all_values, start = [], [], 0
    for tensor in filter(lambda each: each.dim() == len(shape), tensors):
        pattern, values = open_up(with_sparse_dims(tensor, dims))
        places, stop = pattern.places(), start + tensor.size(dim)
        if dim < dims:
            places = _with_row(places, dim, places[dim] + start)
        else:
            padding = [0, 0] * (len(shape) - 1 - dim) + [start, shape[dim] - stop]
            values = torch.constant_pad_nd(values, padding)
        all_places.append(places)
        all_values.append(values)
        start = stop
    joined = assemble(Coordinates(torch.cat(all_places, 1), shape[:dims]), torch.cat(all_values))
    return in_layout(joined, tensors[0].layout)


@rule("stack")
def _stack(op: _Primitive, tensors: Sequence[Tensor], dim: int) -> Tensor:
    torch.stack([_outline(each) for each in tensors], dim)
    return torch.cat([each.unsqueeze(dim) for each in tensors], dim)


@rule("hstack vstack")
def _stack_matrices(op: _Primitive, tensors: Sequence[Tensor]) -> Tensor:
    if op.name == "hstack":
        return torch.cat(list(tensors), int(tensors[0].dim() > 1))
    return torch.cat([each.unsqueeze(0) if each.dim() == 1 else each for each in tensors])

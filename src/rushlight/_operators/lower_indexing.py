"""Subscripts, as the selections, slices and advanced indexing that ATen makes them of."""

from __future__ import annotations

import math
import operator
import sys
from typing import Any

import rushlight as torch

from .. import _C
from .._C import Tensor, _Primitive
from .aten import aten


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype in (torch.bool, torch.uint8)


def _items_of(key: Any) -> list[Any] | None:
    """None for the rare forms, which are shown as one call."""
    items = []
    for item in key if type(key) is tuple else [key]:
        if (
            type(item) is list
            and item
            and len({*map(type, item)}) == 1
            and type(item[0]) in (int, bool)
        ):
            item = torch.tensor(item)
        if isinstance(item, Tensor) and item.dim() == 0:
            if _is_mask(item) or item.is_floating_point() or item.is_complex():
                return None
            item = operator.index(item)
        if not (
            isinstance(item, Tensor) or type(item) in (int, slice) or item is None or item is ...
        ):
            return None
        if type(item) is int and abs(item) > sys.maxsize:
            return None
        items.append(item)
    return items if sum(item is ... for item in items) <= 1 else None


def _span(item: Any) -> int:
    """The number of dimensions that an item indexes."""
    return item.dim() if _is_mask(item) else int(item is not None and item is not ...)


def _sliced(input: Tensor, dim: int, item: slice, is_alone: bool) -> Tensor:
    start, stop, step = (
        default if bound is None else operator.index(bound)
        for bound, default in ((item.start, 0), (item.stop, sys.maxsize), (item.step, 1))
    )
    if step <= 0:
        raise ValueError("step must be greater than zero")
    is_whole = start == 0 and step == 1 and stop >= input.size(dim)
    return input if is_whole and not is_alone else aten.slice.Tensor(input, dim, start, stop, step)


def _apply_basic(input: Tensor, items: list[Any]) -> tuple[Tensor, list[Tensor | None]]:
    """The view that the items other than tensors choose, and the tensors that then index it."""
    if (spare := input.dim() - sum(map(_span, items))) < 0:
        raise IndexError(f"too many indices for tensor of dimension {input.dim()}")
    indices: list[Tensor | None] = []
    dim = 0
    for item in items:
        if type(item) is int:
            input = input.select(dim, item)
            continue
        if item is None:
            input = input.unsqueeze(dim)
        elif type(item) is slice:
            input = _sliced(input, dim, item, len(items) == 1)
        width = spare if item is ... else _span(item) or 1
        indices += [item] if isinstance(item, Tensor) else [None] * width
        dim += width
    while indices and indices[-1] is None:
        indices.pop()
    return input, indices


def _get_item(op: _Primitive, input: Tensor, key: Any) -> Any:
    if (items := _items_of(key)) is None:
        return NotImplemented
    view, indices = _apply_basic(input, items)
    if indices:
        return aten.index.Tensor(view, indices)
    return aten.alias.default(view) if view is input else view


def _set_item(op: _Primitive, input: Tensor, key: Any, value: Any) -> Any:
    # An assignment has rules of its own for a number that the dtype may not hold.
    is_number = type(value) in (bool, int, float) and not 1e38 < abs(value) < math.inf
    if not (is_number or isinstance(value, Tensor)) or (items := _items_of(key)) is None:
        return NotImplemented
    view, indices = _apply_basic(input, items)
    if is_number:
        value = torch.tensor(value, dtype=input.dtype)
    if indices:
        aten.index_put_.default(view, indices, value)
        return None
    surplus = max(value.dim() - view.dim(), 0)
    if surplus and value.shape[:surplus].numel() == 1:
        value = value.view(value.shape[surplus:])
    if is_number:
        view.fill_(value)
    else:
        # An assignment may broadcast what it overwrites, and `copy_` may not.
        is_spread = value.shape != view.shape and _C._shares_storage(view, value)
        view.copy_(value.clone() if is_spread else value)
    return None


LOWERINGS = {"get_item": _get_item, "set_item": _set_item}

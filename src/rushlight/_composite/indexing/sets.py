"""Distinct elements and membership. As everywhere, no NaN equals another."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor, _distinct
from ..._core.constants import DTYPES
from ..._core.define import exported
from ..._core.derivatives import may_be_differentiated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _items(name: str, input: Tensor, dim: int | None) -> Tensor:
    """The things to tell apart, along the first dimension."""
    if input.is_complex():
        raise NotImplementedError(f"{name}: not implemented for {input.dtype}")
    if dim is None:
        return input.reshape(-1)
    if input.size(dim) > 0 and input.numel() == 0:
        raise RuntimeError(f"{name}: the slices along dim {dim} of {list(input.shape)} are empty")
    return input.movedim(dim, 0)


def _lexicographic_order(items: Tensor) -> Tensor:
    if items.dim() == 1:
        return items.argsort()
    order = _C.arange(len(items), device=items.device)
    for column in reversed(items.flatten(1).unbind(1) if len(items) > 1 else ()):
        order = order[column[order].argsort(stable=True)]
    return order


def _runs(
    input: Tensor,
    items: Tensor,
    order: Tensor | None,
    return_inverse: bool,
    return_counts: bool,
    dim: int | None,
) -> Any:
    """The first of each run of equal items, which `order` took from the input."""
    count = len(items)
    differs = items[1:] != items[:-1]
    is_first = _C.ones(count, dtype=DTYPES["bool"], device=items.device)
    is_first[1:] = differs if differs.dim() == 1 else differs.flatten(1).any(1)
    starts = is_first.nonzero().view(-1)
    values = items.index_select(0, starts)
    results = [values if dim is None else values.movedim(0, dim)]
    if return_inverse:
        inverse = is_first.cumsum(0) - 1
        if order is not None:
            inverse = _C.empty_like(inverse).scatter_(0, order, inverse)
        results.append(inverse.view(input.shape) if dim is None else inverse)
    if return_counts:
        results.append(_C.cat([starts, starts.new_full((1,), count)])[1:] - starts)
    return tuple(results) if len(results) > 1 else results[0]


@exported()
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`. They are in order, whatever `sorted` allows.

    On request, a tuple that adds where each input is among them, and how often each occurs.
    """
    if dim is None and not may_be_differentiated(input):
        results = _distinct(input, True, bool(return_inverse), bool(return_counts))
        return results if len(results) > 1 else results[0]
    items = _items("unique", input, dim)
    order = _lexicographic_order(items)
    return _runs(input, items.index_select(0, order), order, return_inverse, return_counts, dim)


@exported()
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """`unique`, except that only neighbours are merged and nothing is reordered."""
    if dim is None and not may_be_differentiated(input):
        results = _distinct(input, False, bool(return_inverse), bool(return_counts))
        return results if len(results) > 1 else results[0]
    items = _items("unique_consecutive", input, dim)
    return _runs(input, items, None, return_inverse, return_counts, dim)


@exported(out="exact")
def isin(
    elements: Tensor | float,
    test_elements: Tensor | float,
    *,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    """Whether each of `elements` is among `test_elements`. `assume_unique` is only a promise."""
    tensors = [value for value in (elements, test_elements) if isinstance(value, Tensor)]
    if not tensors:
        raise TypeError("isin(): elements or test_elements must be a tensor")
    for tensor in tensors:
        if tensor.is_complex() or tensor.dtype == DTYPES["bool"]:
            raise RuntimeError(f"isin(): {tensor.dtype} is not supported")
    if not isinstance(test_elements, Tensor):
        found = tensors[0] == test_elements
    elif not isinstance(elements, Tensor):
        found = (test_elements == elements).any()
    elif test_elements.numel() == 0:
        found = _C.zeros_like(elements, dtype=DTYPES["bool"])
    else:
        known = test_elements.detach().reshape(-1).sort()[0]
        places = _C.searchsorted(known, elements).clamp(max=len(known) - 1)
        found = known.take(places) == elements
    return ~found if invert else found

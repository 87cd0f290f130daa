"""Writes by index or mask that reduce, or that count positions in the flattened tensor."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.constants import NAMED
from ..._core.define import composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_BOOL, _INT64 = NAMED["bool"], NAMED["int64"]
_SPELLINGS = {"max": "amax", "min": "amin"}


def _neutral_value(input: Tensor, reduce: str) -> float:
    if reduce not in ("amax", "amin"):
        return int(reduce == "prod")
    if input.dtype is _BOOL:
        return reduce == "amin"
    if input.is_floating_point() or input.is_complex():
        return float("inf" if reduce == "amin" else "-inf")
    bits = 8 * input.element_size()
    lowest: int = -(2 ** (bits - 1)) if input.dtype.is_signed else 0
    return lowest + (1 << bits) - 1 if reduce == "amin" else lowest


@composite(out="exact")
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter`, with all that lands on one element reduced by sum, prod, mean, amax or amin."""
    reduce = _SPELLINGS.get(reduce, reduce)
    if not include_self:
        input = _C.scatter(input, dim, index, _neutral_value(input, reduce))
    if reduce not in ("sum", "mean"):
        return _C._scatter_combine(input, dim, index, src, reduce)
    total = _C.scatter_add(input, dim, index, src)
    if reduce == "sum":
        return total
    counts = _C.full_like(input, include_self, dtype=_INT64).scatter_(dim, index, 1, reduce="add")
    counts = counts.clamp(min=1)
    if input.is_floating_point() or input.is_complex():
        return total / counts
    return (total // counts).to(input.dtype)


@composite(out="exact")
def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """`index_add` with another reduction: prod, mean, amax or amin."""
    if reduce not in ("prod", "mean", "amax", "amin"):
        raise RuntimeError(
            f"index_reduce(): reduce must be prod, mean, amax or amin, not {reduce!r}"
        )
    selected = _C.index_select(input.detach(), dim, index)
    if (selected.shape or (1,)) != (source.shape or (1,)):
        raise RuntimeError(
            f"index_reduce(): the source must have shape {list(selected.shape)}, "
            f"not {list(source.shape)}"
        )
    along = [1] * source.dim()
    if along:
        along[dim] = index.numel()
    positions = index.reshape(along).expand(source.shape)
    return scatter_reduce(input, dim, positions, source, reduce, include_self=include_self)


def _check_apart(operation: str, target: Tensor, *sources: Tensor) -> None:
    if any(_C._shares_elements(target, source) for source in sources):
        raise RuntimeError(
            f"{operation}: some elements of the input tensor and the written-to tensor refer to a "
            "single memory location; clone() the input first"
        )


def _reduced_in_place(
    reduction: Callable[..., Tensor],
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    include_self: bool,
) -> Tensor:
    name = f"{reduction.__name__}_"
    _check_apart(name, input, index, source)
    # The reduction may save its input for backward, and that is about to be overwritten.
    before = input.clone() if _C.is_grad_enabled() else input
    result = reduction(before, dim, index, source, reduce, include_self=include_self)
    return _C._deliver_in_place(result, input, name)


@composite(function=False)
def scatter_reduce_(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """The in-place form of `scatter_reduce`."""
    return _reduced_in_place(scatter_reduce, input, dim, index, src, reduce, include_self)


@composite(function=False)
def index_reduce_(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """The in-place form of `index_reduce`."""
    return _reduced_in_place(index_reduce, input, dim, index, source, reduce, include_self)


def _write_flattened(input: Tensor, positions: Tensor, values: Tensor, accumulate: bool) -> Tensor:
    if input.is_contiguous():
        input.view(input.numel()).index_put_((positions,), values, accumulate)
        return input
    flat = input.clone(memory_format=NAMED["contiguous_format"]).view(input.numel())
    return input.copy_(flat.index_put_((positions,), values, accumulate).view(input.shape))


@composite(function=False)
def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Write, or add, `source` to these positions of the flattened tensor."""
    if index.dtype is not _INT64:
        raise RuntimeError(f"put_(): Expected a long tensor for index, but got {index.dtype}")
    if index.numel() != source.numel():
        raise IndexError(f"put_(): got {index.numel()} indices and {source.numel()} values")
    _check_apart("put_", input, index, source)
    return _write_flattened(input, index.flatten(), source.flatten(), accumulate)


@composite()
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """The out-of-place form of `put_`."""
    return put_(_C.clone(input), index, source, accumulate)


def _scatter_where(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    if mask.dtype is not _BOOL:
        raise RuntimeError(f"masked_scatter_ only supports boolean masks, but got {mask.dtype}")
    mask = mask.expand_as(input)
    if input.is_meta:
        positions = input.new_empty(min(input.numel(), source.numel()), dtype=_INT64)
    else:
        positions = mask.ravel().argwhere().view(-1)
    count = positions.numel()
    if source.numel() < count:
        raise RuntimeError(
            f"masked_scatter_: the mask selects {count} elements, and source has {source.numel()}"
        )
    values = source.flatten()[:count]
    if _C._shares_elements(input, values):
        values = values.clone()
    return _write_flattened(input, positions, values, False)


@composite(function=False)
def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Write the first elements of `source`, in order, where the bool `mask` is true."""
    return _scatter_where(input, mask, source)


@composite()
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """The out-of-place form of `masked_scatter_`. The input and the mask broadcast together."""
    input, mask = _C._broadcast_tensors((input, mask))
    return _scatter_where(input.clone(memory_format=NAMED["contiguous_format"]), mask, source)

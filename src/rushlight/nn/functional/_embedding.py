"""Look-up tables."""

from __future__ import annotations

import rushlight as torch
from rushlight import _C, Tensor
from rushlight._core.define import submodule_composite

from ..._dispatch.conditions import anywhere

__all__ = ["embedding", "embedding_bag", "one_hot"]

one_hot = _C.one_hot


def _padding_row(padding_idx: int | None, weight: Tensor) -> int:
    """The row counted from the front, or -1 if there is none."""
    if padding_idx is None:
        return -1
    rows: int = weight.size(0)
    if not -rows <= padding_idx < rows:
        raise AssertionError(f"padding_idx {padding_idx} must be within num_embeddings {rows}")
    return padding_idx % rows


def _limit_row_norms(weight: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> None:
    table, used = weight.detach(), indices.flatten()
    rows = _C.embedding(table, used)
    norms = rows.norm(norm_type, 1, True)
    table.index_copy_(
        0, used, torch.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    )


@submodule_composite()
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The row of `weight` for each index in `input`.

    Row `padding_idx` gets no gradient. With `max_norm`, longer rows that are used are first scaled
    down, in `weight` itself.
    """
    padding_row = -1 if padding_idx is None else _padding_row(padding_idx, weight)
    if max_norm is not None:
        _limit_row_norms(weight, input, max_norm, norm_type)
    return _C.embedding(weight, input, padding_row, scale_grad_by_freq, sparse)


def _bag_lengths(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> Tensor:
    if input.dim() == 2:
        if offsets is not None:
            raise ValueError("embedding_bag: the rows of a 2D input are its bags; give no offsets")
        return torch.full((len(input),), input.size(1), dtype=torch.int64, device=input.device)
    if input.dim() != 1:
        raise ValueError(
            f"embedding_bag: input has to be 1D or 2D, not of shape {list(input.shape)}"
        )
    if offsets is None or offsets.dim() != 1:
        raise ValueError("embedding_bag: a 1D input needs a 1D tensor of offsets")
    if offsets.dtype not in (torch.int32, torch.int64):
        raise RuntimeError(f"embedding_bag: offsets must be int32 or int64, not {offsets.dtype}")
    if include_last_offset and len(offsets) == 0:
        raise RuntimeError("embedding_bag: include_last_offset needs at least one offset")
    bounds = torch.cat([offsets.long(), offsets.new_full((1,), len(input), dtype=torch.int64)])
    lengths = bounds[1:] - bounds[:-1]
    if len(offsets) and (anywhere(offsets[0] != 0) or anywhere(lengths < 0)):
        raise RuntimeError(
            f"embedding_bag: offsets must rise from 0 to at most {len(input)}, but are {offsets}"
        )
    return lengths[:-1] if include_last_offset else lengths


def _bag_of_each(lengths: Tensor, input: Tensor) -> Tensor:
    """For each index that is in a bag. On meta, they are all taken to be."""
    return torch.repeat_interleave(lengths, output_size=input.numel() if lengths.is_meta else None)


def _largest_in_bags(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    """The gradient goes to the first of equal values, and an empty bag gives zeros."""
    values, index = rows.detach(), bags[:, None].expand_as(rows)
    shape, past_end = (count, rows.size(1)), len(rows)
    largest = values.new_zeros(shape).scatter_reduce(0, index, values, "amax", include_self=False)
    positions = torch.arange(past_end, device=rows.device)[:, None]
    winners = torch.where((values == largest[bags]) | (values != values), positions, past_end)
    first = winners.new_full(shape, past_end).scatter_reduce(0, index, winners, "amin")
    return _C.constant_pad_nd(rows, (0, 0, 0, 1)).gather(0, first)


def _sum_in_bags(input: Tensor, weight: Tensor, lengths: Tensor) -> Tensor | None:
    """As a sparse product, which never holds the rows. None for what that does not take."""
    if (
        input.numel() < 256
        or weight.size(1) < 16
        or weight.dtype not in (torch.float32, torch.float64)
        or input.dtype not in (torch.int32, torch.int64)
        or not (weight.is_contiguous() and weight.is_cpu)
        or (weight.requires_grad and torch.is_grad_enabled())
        or _C._handlers()
    ):
        return None
    bounds = _C.constant_pad_nd(lengths.cumsum(0), (1, 0))
    indices = input.flatten()[: int(bounds[-1])].long()
    if not len(indices) or indices.min() < 0 or indices.max() >= len(weight):
        return None
    ones = weight.new_ones(len(indices))
    return _C._sparse_times_dense(bounds, indices, ones, weight.detach(), len(lengths), 0)


@submodule_composite()
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The sum, mean or max of the embeddings in each bag, leaving out `padding_idx`.

    Bags are the rows of a matrix, or the runs of a vector that start at `offsets`.
    """
    if weight.dim() != 2:
        raise ValueError(f"embedding_bag: weight has to be 2D, not of shape {list(weight.shape)}")
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"embedding_bag: the modes are 'sum', 'mean' and 'max', not {mode!r}")
    if mode == "max" and (scale_grad_by_freq or sparse):
        raise ValueError("embedding_bag: max mode takes neither scale_grad_by_freq nor sparse")
    if per_sample_weights is not None:
        if per_sample_weights.shape != input.shape:
            raise ValueError(
                f"embedding_bag: per_sample_weights has shape {list(per_sample_weights.shape)}, "
                f"and input {list(input.shape)}"
            )
        if mode != "sum":
            raise NotImplementedError(
                f"embedding_bag: per_sample_weights needs mode 'sum', not {mode!r}"
            )
        if per_sample_weights.dtype != weight.dtype:
            raise RuntimeError(
                f"embedding_bag: per_sample_weights is {per_sample_weights.dtype}, "
                f"and weight {weight.dtype}"
            )
    lengths = _bag_lengths(input, offsets, include_last_offset)
    if weight.is_meta:
        input, lengths = input.to("meta"), lengths.to("meta")
    if mode != "max" and per_sample_weights is padding_idx is max_norm is None:
        totals = _sum_in_bags(input, weight, lengths)
        if totals is not None:
            return totals if mode == "sum" else totals.div_(lengths.clamp(min=1)[:, None])
    bags = _bag_of_each(lengths, input)
    indices = input.flatten()[: len(bags)]
    try:
        rows = embedding(
            indices, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        )
    except (IndexError, AssertionError) as error:
        raise RuntimeError(f"embedding_bag: {error}") from None
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.flatten()[: len(bags), None]
    if padding_idx is not None and not rows.is_meta:
        kept = indices != _padding_row(padding_idx, weight)
        rows, bags = rows[kept], bags[kept]
        lengths = torch.zeros_like(lengths).scatter_(0, bags, 1, reduce="add")
    if mode == "max":
        return _largest_in_bags(rows, bags, len(lengths))
    wide = rows.to(torch.promote_types(rows.dtype, torch.float32))
    totals = wide.new_zeros(len(lengths), weight.size(1)).index_add_(0, bags, wide)
    return (totals if mode == "sum" else totals / lengths.clamp(min=1)[:, None]).to(weight.dtype)

"""The top-level forms of the layers over sequences of varying length."""

from __future__ import annotations

from collections.abc import Sequence

import rushlight as torch

from ..._C import Tensor
from ..._surface._layers import _loss, _named
from ...nn import functional as F
from ...nn.functional._embedding import _bag_lengths


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: int = 0,
    zero_infinity: bool = False,
) -> Tensor:
    """`nn.functional.ctc_loss`. A `reduction` of 0, 1 or 2 is none, the mean or the sum."""
    arguments = (log_probs, targets, input_lengths, target_lengths, blank)
    return _loss("ctc_loss", reduction, *arguments, zero_infinity=zero_infinity)


def _sources(largest: Tensor, weight: Tensor, indices: Tensor, bags: Tensor) -> Tensor:
    """The row of `weight` that each maximum came from: the first of equals, or 0 if none."""
    rows, past_end = weight[indices], len(indices)
    wins = (rows == largest[bags]) | rows.isnan()
    positions = torch.where(wins, torch.arange(past_end)[:, None], past_end)
    first = torch.full(largest.shape, past_end)
    first.scatter_reduce_(0, bags[:, None].expand_as(rows), positions, "amin")
    return F.pad(indices, (0, 1))[first]


def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each bag's sum, mean or max (`mode` 0, 1 or 2), each index's bag, and each bag's size.

    The last result is the row that each maximum came from, or in other modes the sizes again.
    """
    name = _named("mode", mode, "sum", "mean", "max")
    result = F.embedding_bag(
        indices, weight, offsets, None, 2, scale_grad_by_freq, name, sparse, per_sample_weights,
        include_last_offset, padding_idx,
    )  # fmt: skip
    bags = torch.repeat_interleave(_bag_lengths(indices, offsets, include_last_offset))
    used, owners = indices[: len(bags)], bags
    if padding_idx is not None:
        kept = used != padding_idx % len(weight)
        used, owners = used[kept], bags[kept]
    sizes = torch.bincount(owners, minlength=len(result))
    last = _sources(result.detach(), weight.detach(), used, owners) if name == "max" else sizes
    dtype = torch.promote_types(indices.dtype, offsets.dtype)
    return result, bags.to(dtype), sizes.to(dtype), last.to(dtype, copy=True)

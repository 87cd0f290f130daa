"""The layers of `nn.functional` under their top-level names, whose options are numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor
from .._core.define import exported
from . import functional as F
from .functional._embedding import _bag_lengths, _bag_of_each


def _named(argument: str, code: int, *names: str) -> str:
    if code not in range(len(names)):
        raise RuntimeError(f"{argument} must be one of {dict(enumerate(names))}, not {code!r}")
    return names[code]


def _loss(name: str, reduction: int, *args: Any, **options: Any) -> Tensor:
    chosen = _named("reduction", reduction, "none", "mean", "sum")
    return getattr(F, name)(*args, reduction=chosen, **options)


@exported(autocast="parts")
def kl_div(
    input: Tensor, target: Tensor, reduction: int = 0, *, log_target: bool = False
) -> Tensor:
    """`nn.functional.kl_div`. A `reduction` of 0, 1 or 2 is none, the mean or the sum."""
    losses = _loss("kl_div", 0, input, target, log_target=log_target)
    chosen = _named("reduction", reduction, "none", "mean", "sum")
    return losses if chosen == "none" else getattr(losses, chosen)()


@exported(autocast="parts")
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 0
) -> Tensor:
    """`nn.functional.margin_ranking_loss`, with `reduction` as for `kl_div`."""
    return _loss("margin_ranking_loss", reduction, input1, input2, target, margin)


@exported(autocast="parts")
def hinge_embedding_loss(
    input: Tensor, target: Tensor, margin: float = 1.0, reduction: int = 0
) -> Tensor:
    """`nn.functional.hinge_embedding_loss`, with `reduction` as for `kl_div`."""
    return _loss("hinge_embedding_loss", reduction, input, target, margin)


@exported(autocast="parts")
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 0
) -> Tensor:
    """`nn.functional.cosine_embedding_loss`, with `reduction` as for `kl_div`."""
    return _loss("cosine_embedding_loss", reduction, input1, input2, target, margin)


@exported(autocast="parts")
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: int = 0,
) -> Tensor:
    """`nn.functional.triplet_margin_loss`, with `reduction` as for `kl_div`."""
    return _loss("triplet_margin_loss", reduction, anchor, positive, negative, margin, p, eps, swap)


@exported(autocast="parts")
def poisson_nll_loss(
    input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int
) -> Tensor:
    """`nn.functional.poisson_nll_loss`, with `reduction` as for `kl_div`."""
    return _loss("poisson_nll_loss", reduction, input, target, log_input, full, eps=eps)


@exported(autocast="parts")
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: int = 0,
) -> Tensor:
    """`nn.functional.binary_cross_entropy_with_logits`, with `reduction` as for `kl_div`."""
    name = "binary_cross_entropy_with_logits"
    return _loss(name, reduction, input, target, weight, pos_weight=pos_weight)


@exported(autocast="float32")
def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`nn.functional.grid_sample`, with its modes numbered from 0."""
    mode = _named("interpolation_mode", interpolation_mode, "bilinear", "nearest", "bicubic")
    padding = _named("padding_mode", padding_mode, "zeros", "border", "reflection")
    return F.grid_sample(input, grid, mode, padding, align_corners)


@exported(autocast="parts")
def affine_grid_generator(theta: Tensor, size: Sequence[int], align_corners: bool) -> Tensor:
    """`nn.functional.affine_grid`."""
    return F.affine_grid(theta, size, align_corners)


@exported()
def embedding_renorm_(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    """Scale down those of the indexed rows whose norm exceeds `max_norm`."""
    F.embedding(indices, input, max_norm=max_norm, norm_type=norm_type)
    return input


def _mean_and_inverse_deviation(
    input: Tensor, dims: Sequence[int], eps: float, *parameters: Tensor | None, keepdim: bool
) -> tuple[Tensor, Tensor]:
    """Computed in at least single precision, and given in the dtype of the layer's parameters."""
    dtype = next((each.dtype for each in parameters if each is not None), input.dtype)
    values = input.detach().float() if input.itemsize < 4 else input.detach()
    variance = values.var(dims, correction=0, keepdim=keepdim)
    return values.mean(dims, keepdim).to(dtype), (variance + eps).rsqrt().to(dtype)


@exported()
def native_layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """`layer_norm`, and the mean and reciprocal deviation that it used."""
    result = F.layer_norm(input, normalized_shape, weight, bias, eps)
    dims = list(range(-len(normalized_shape), 0))
    return result, *_mean_and_inverse_deviation(input, dims, eps, weight, bias, keepdim=True)


@exported()
def native_group_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """`group_norm` of N samples, C channels and HxW positions, with its statistics."""
    result = F.group_norm(input.reshape(N, C, HxW), group, weight, bias, eps)
    grouped = input.reshape(N, group, C // group * HxW)
    statistics = _mean_and_inverse_deviation(grouped, [2], eps, weight, bias, keepdim=False)
    return result.view_as(input), *statistics


@exported(out="exact")
def native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """`batch_norm`, and the batch's mean and reciprocal deviation, empty unless `training`."""
    result = F.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)
    if not training:
        return result, input.new_empty(0), input.new_empty(0)
    dims = [0, *range(2, input.dim())]
    parameters = weight, bias, running_mean, running_var
    return result, *_mean_and_inverse_deviation(input, dims, eps, *parameters, keepdim=False)


@exported()
def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0) -> Tensor:
    """The norm of each slice along `dim`, with the other dimensions kept; for -1, of everything."""
    if dim == -1:
        return v.norm(pow)
    shape = [1] * v.dim()
    shape[dim] = v.size(dim)
    return v.movedim(dim, 0).reshape(v.size(dim), -1).norm(pow, 1).view(shape)


@exported(autocast="parts")
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: int = 0,
    zero_infinity: bool = False,
) -> Tensor:
    """`nn.functional.ctc_loss`, with `reduction` as for `kl_div`."""
    arguments = (log_probs, targets, input_lengths, target_lengths, blank)
    return _loss("ctc_loss", reduction, *arguments, zero_infinity=zero_infinity)


def _sources(largest: Tensor, weight: Tensor, indices: Tensor, bags: Tensor) -> Tensor:
    """The row of `weight` that each maximum came from: the first of equals, or 0 if none."""
    rows, past_end = weight[indices], len(indices)
    wins = (rows == largest[bags]) | rows.isnan()
    positions = torch.where(wins, torch.arange(past_end, device=wins.device)[:, None], past_end)
    first = positions.new_full(largest.shape, past_end)
    first.scatter_reduce_(0, bags[:, None].expand_as(rows), positions, "amin")
    return F.pad(indices, (0, 1))[first]


@exported()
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
    bags = _bag_of_each(_bag_lengths(indices, offsets, include_last_offset), indices)
    used, owners = indices[: len(bags)], bags
    if padding_idx is not None and not used.is_meta:
        kept = used != padding_idx % len(weight)
        used, owners = used[kept], bags[kept]
    sizes = owners.new_zeros(len(result)).scatter_(0, owners, 1, reduce="add")
    last = _sources(result.detach(), weight.detach(), used, owners) if name == "max" else sizes
    dtype = torch.promote_types(indices.dtype, offsets.dtype)
    return result, bags.to(dtype), sizes.to(dtype), last.to(dtype, copy=True)

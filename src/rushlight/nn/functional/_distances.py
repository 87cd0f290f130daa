"""Losses that rank distances between vectors."""

from __future__ import annotations

from collections.abc import Callable

import rushlight as torch

from ..._C import Tensor
from ..._composite._shared import as_inexact, widened
from ..._composite.reductions.distances import cosine_similarity, pairwise_distance, pdist
from ..._core.define import submodule_composite
from .._reduction import chosen, reduced

__all__ = [
    "cosine_embedding_loss", "cosine_similarity", "hinge_embedding_loss", "margin_ranking_loss",
    "pairwise_distance", "pdist", "triplet_margin_loss", "triplet_margin_with_distance_loss",
]  # fmt: skip


def _check_same_rank(name: str, *tensors: Tensor) -> None:
    if len({tensor.dim() for tensor in tensors}) > 1:
        shapes = ", ".join(str(list(tensor.shape)) for tensor in tensors)
        raise RuntimeError(f"{name}: expected the same number of dimensions, got shapes {shapes}")


@submodule_composite(autocast="float32")
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`max(0, margin - target * (input1 - input2))`."""
    _check_same_rank("margin_ranking_loss", input1, input2, target)
    losses = (-target * (input1 - input2) + float(margin)).clamp(min=0)
    return reduced(losses, chosen(size_average, reduce, reduction))


@submodule_composite(autocast="float32")
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`input` where the target is 1, and `max(0, margin - input)` where it is -1."""
    apart = torch.where(target != 1, (float(margin) - input).clamp(min=0), 0)
    return reduced(
        apart + torch.where(target != -1, input, 0), chosen(size_average, reduce, reduction)
    )


def _direction(x: Tensor) -> Tensor:
    """`x / sqrt(sum(x ** 2) + 1e-12)`, without overflow on the way."""
    wide = widened(as_inexact(x))
    unit = wide / wide.norm(2, -1, True).hypot(wide.new_full((), 1e-6))
    return unit.to(x.dtype) if x.is_floating_point() else unit


@submodule_composite(autocast="float32")
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`1 - cosine` where the target is 1, and `max(0, cosine - margin)` where it is -1."""
    if target.dim() > 1 or not input1.dim() == input2.dim() == target.dim() + 1:
        raise RuntimeError(
            "cosine_embedding_loss takes two vectors and one target, or batches of them, got "
            f"shapes {list(input1.shape)}, {list(input2.shape)} and {list(target.shape)}"
        )
    cosine = (_direction(input1) * _direction(input2)).sum(-1)
    apart = torch.where(target == -1, (cosine - margin).clamp(min=0), 0)
    return reduced(
        torch.where(target == 1, 1 - cosine, apart), chosen(size_average, reduce, reduction)
    )


@submodule_composite(autocast="parts")
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """How far the negative falls short of being `margin` further from the anchor than the positive.

    With `swap`, the negative is measured from whichever of the other two is nearer.
    """
    if margin <= 0:
        raise ValueError(f"margin must be greater than 0, got {margin}")
    _check_same_rank("triplet_margin_loss", anchor, positive, negative)
    distance = pairwise_distance if distance_function is None else distance_function
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = torch.minimum(far, distance(positive, negative))
    return reduced((margin + near - far).clamp(min=0), reduction)


@submodule_composite(autocast="float32")
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_with_distance_loss` under `pairwise_distance`."""
    return triplet_margin_with_distance_loss(
        anchor,
        positive,
        negative,
        distance_function=lambda x, y: pairwise_distance(x, y, p, eps),
        margin=margin,
        swap=swap,
        reduction=chosen(size_average, reduce, reduction),
    )

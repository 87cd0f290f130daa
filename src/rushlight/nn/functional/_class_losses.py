"""Losses over scores for several classes."""

from __future__ import annotations

from collections.abc import Sequence

import rushlight as torch

from ... import _C
from ..._C import Tensor, _weighted_log
from ..._core.define import submodule_composite
from ..._dispatch.conditions import anywhere, first_where, greatest
from .._reduction import chosen, get_enum, reduced
from ._precision import widened
from ._regression_losses import binary_cross_entropy_with_logits

__all__ = [
    "cross_entropy", "ctc_loss", "linear_cross_entropy", "multi_margin_loss",
    "multilabel_margin_loss", "multilabel_soft_margin_loss", "nll_loss",
]  # fmt: skip


def _as_rows(name: str, input: Tensor) -> Tensor:
    """(classes), (batch, classes) or (batch, classes, ...) as one row per prediction."""
    if input.dim() == 0:
        raise ValueError(f"{name}: expected an input of 1 or more dimensions, got 0")
    if not input.is_floating_point():
        raise NotImplementedError(f"{name} is not implemented for {input.dtype}")
    if input.dim() == 2:
        return widened(input)
    return widened(input.unsqueeze(0) if input.dim() == 1 else input.movedim(1, -1).flatten(0, -2))


def _labelled_loss(
    name: str,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    rows = _as_rows(name, input)
    shape = () if input.dim() == 1 else (input.size(0), *input.shape[2:])
    if input.dim() > 1 and (target.size(0) if target.dim() else 0) != shape[0]:
        raise ValueError(
            f"{name}: Expected input batch_size ({shape[0]}) to match target of shape "
            f"{list(target.shape)}"
        )
    if target.shape != shape and (input.dim() > 1 or target.shape != (1,)):
        error = ValueError if input.dim() == 1 else RuntimeError
        raise error(f"{name}: Expected target size {list(shape)}, got {list(target.shape)}")
    if target.dtype not in (torch.int64, torch.uint8):
        raise RuntimeError(f"{name}: expected target dtype to be Long or Byte, got {target.dtype}")
    labels, weight = target.reshape(-1).long(), widened(weight)
    loss = _C._class_loss(rows, labels, weight, ignore_index, reduction, name == "cross_entropy")
    if smoothing > 0:
        counted = labels != ignore_index
        # An ignored row may hold anything, and must not put NaN in the gradient.
        logs = rows.where(counted.unsqueeze(1), 0).log_softmax(1)
        uniform = (logs if weight is None else _weighted_log(weight, logs)).mean(1) * counted
        if reduction != "none":
            uniform = uniform.sum()
        if reduction == "mean":
            shares = counted if weight is None else weight[labels * counted] * counted
            uniform = uniform / shares.sum()
        loss = _weighted_log(1 - smoothing, loss).sub(uniform, alpha=smoothing)
    return (loss.view(shape) if reduction == "none" else loss).to(input.dtype)


def _soft_target_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: str, smoothing: float
) -> Tensor:
    if not target.is_floating_point():
        raise RuntimeError(
            "cross_entropy: Expected floating point type for target with class probabilities, "
            f"got {target.dtype}"
        )
    dim = min(1, input.dim() - 1)
    dtype, classes = torch.promote_types(input.dtype, target.dtype), input.size(dim)
    target = widened(target)
    if smoothing > 0:
        target = target * (1 - smoothing) + smoothing / classes
    if weight is not None:
        if weight.shape != (classes,):
            raise RuntimeError(
                f"cross_entropy: weight of shape {list(weight.shape)} is not for {classes} classes"
            )
        target = target * weight.view(classes, *[1] * (input.dim() - 2))
    losses = -_weighted_log(target, widened(input).log_softmax(dim)).sum(dim)
    return reduced(losses, reduction).to(dtype)


@submodule_composite(autocast="float32")
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each target class. Classes are along dimension 1.

    The mean is weighted by the targets' `weight`, and leaves out `ignore_index`.
    """
    reduction = chosen(size_average, reduce, reduction)
    if (loss := _C._class_loss(input, target, weight, ignore_index, reduction, False)) is not None:
        return loss
    return _labelled_loss("nll_loss", input, target, weight, ignore_index, reduction, 0.0)


@submodule_composite(autocast="float32")
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`nll_loss` of `log_softmax(input)`. A target shaped like the input holds probabilities.

    `label_smoothing` is the share of the target that is spread evenly over the classes.
    """
    if size_average is not None or reduce is not None:
        reduction = chosen(size_average, reduce, reduction)
    if not label_smoothing:
        loss = _C._class_loss(input, target, weight, ignore_index, reduction, True)
        if loss is not None:
            return loss
    elif not 0 < label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0. Got: {label_smoothing}")
    if input.shape != target.shape:
        return _labelled_loss(
            "cross_entropy", input, target, weight, ignore_index, reduction, label_smoothing
        )
    if ignore_index >= 0:
        raise RuntimeError("cross_entropy: ignore_index is not supported for floating point target")
    return _soft_target_loss(input, target, weight, reduction, label_smoothing)


@submodule_composite(autocast="parts")
def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: None = None,
) -> Tensor:
    """`cross_entropy` of a linear layer whose weight is (classes, ..., features)."""
    if options is not None:
        raise NotImplementedError("linear_cross_entropy: chunking options are not supported")
    bias = None if linear_bias is None else linear_bias.reshape(-1)
    logits = _C.linear(input, linear_weight.flatten(0, -2), bias).unflatten(
        -1, linear_weight.shape[:-1]
    )
    ignored = -100 if ignore_index is None else ignore_index
    return cross_entropy(logits, target, weight, None, ignored, None, reduction, label_smoothing)


def _margin_rows(name: str, input: Tensor, target: Tensor, fits: bool) -> Tensor:
    if input.dim() > 2 or (input.dim() and input.size(-1) == 0):
        raise RuntimeError(
            f"{name}: expected a non-empty vector or matrix, got shape {list(input.shape)}"
        )
    if not fits or target.dtype != torch.int64:
        raise RuntimeError(
            f"{name}: a target of {target.dtype} {list(target.shape)} does not hold int64 classes "
            f"for an input of shape {list(input.shape)}"
        )
    return input if input.dim() == 2 else input.reshape(1, -1)


def _check_classes(name: str, labels: Tensor, lowest: int, classes: int) -> None:
    if anywhere(is_wrong := (labels < lowest) | (labels >= classes)):
        raise RuntimeError(
            f"{name}: target {first_where(labels, is_wrong)} is out of range for {classes} classes"
        )


@submodule_composite(autocast="float32")
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """How far the other classes' scores come within `margin` of the target's, to the power `p`."""
    if size_average is not None or reduce is not None:
        reduction = chosen(size_average, reduce, reduction)
    if reduction != "mean":
        get_enum(reduction)
    if p not in (1, 2):
        raise ValueError(f"multi_margin_loss: only p == 1 and p == 2 supported, got {p}")
    if weight is not None and weight.dim() != 1:
        raise ValueError(f"multi_margin_loss: weight must be one-dimensional, got {weight.shape}")
    fits = target.dim() <= 1 and target.numel() == (input.size(0) if input.dim() == 2 else 1)
    rows, labels = _margin_rows("multi_margin_loss", input, target, fits), target.reshape(-1, 1)
    classes = rows.size(1)
    try:
        own_scores = rows.gather(1, labels)
    except RuntimeError:
        _check_classes("multi_margin_loss", labels, 0, classes)
        raise
    if weight is not None and len(weight) != classes:
        raise RuntimeError(f"multi_margin_loss: expected {classes} weights, got {len(weight)}")
    shortfalls = (margin - own_scores + rows).scatter_(1, labels, 0).relu()
    if p == 2:
        shortfalls = shortfalls.square()
    if weight is not None:
        shortfalls = shortfalls * weight[labels]
    if reduction == "mean":
        return shortfalls.mean()
    losses = shortfalls.mean(1)
    return reduced(losses if target.dim() else losses.view(()), reduction)


@submodule_composite(autocast="float32")
def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The hinge loss between every target class and every other. A row's targets end at -1."""
    get_enum(reduction := chosen(size_average, reduce, reduction))
    fits = target.shape == input.shape or (
        max(input.dim(), target.dim()) == 1 and target.numel() == input.numel()
    )
    rows = _margin_rows("multilabel_margin_loss", input, target, fits)
    labels = target.reshape(rows.shape)
    _check_classes("multilabel_margin_loss", labels, -1, classes := rows.size(1))
    listed = (labels < 0).cumsum(1) == 0
    # Only as many columns as the longest list, or memory would grow as the square of the classes.
    longest = greatest(listed.sum(1), classes)
    listed, labels = listed[:, :longest], labels[:, :longest].clamp(min=0)
    others = labels.new_zeros(rows.shape).scatter_add_(1, labels, listed.long()) == 0
    shortfalls = (1 - rows.gather(1, labels).unsqueeze(2) + rows.unsqueeze(1)).relu()
    counted = listed.unsqueeze(2) & others.unsqueeze(1)
    losses = shortfalls.masked_fill(~counted, 0).sum((1, 2)) / classes
    return reduced(losses.view(input.shape[:-1]), reduction)


@submodule_composite()
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`binary_cross_entropy_with_logits`, averaged over the last dimension."""
    dtype = torch.promote_types(input.dtype, target.dtype)
    logits, labels = torch.broadcast_tensors(widened(input.to(dtype)), widened(target.to(dtype)))
    losses = binary_cross_entropy_with_logits(logits, labels, reduction="none")
    losses = (losses if weight is None else _weighted_log(weight, losses)).mean(-1)
    return reduced(losses, chosen(size_average, reduce, reduction)).to(dtype)


def _lengths(lengths: Tensor | Sequence[int]) -> list[int]:
    if not isinstance(lengths, Tensor):
        return list(lengths)
    if lengths.is_floating_point():
        raise RuntimeError(f"ctc_loss: lengths must be integral, got {lengths.dtype}")
    return [0] * lengths.numel() if lengths.is_meta else list(lengths.reshape(-1).tolist())


@submodule_composite(autocast="float32")
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Minus the log-probability of all alignments of each target with (frames, batch, classes).

    Targets are padded rows or one concatenation. The mean first divides by each target's length.
    """
    get_enum(reduction)
    if not log_probs.is_floating_point():
        raise NotImplementedError(f"ctc_loss is not implemented for {log_probs.dtype}")
    given = (targets, input_lengths, target_lengths)
    if not log_probs.is_meta and any(isinstance(x, Tensor) and x.is_meta for x in given):
        raise RuntimeError("ctc_loss: log_probs has data, and its targets or lengths are on meta")
    lengths, labels = _lengths(target_lengths), targets.long()
    if labels.dim() == 1 and isinstance(target_lengths, Tensor) and target_lengths.is_meta:
        labels = labels[:0]
    counts = torch.tensor(lengths, dtype=torch.int64, device=labels.device)
    if labels.dim() != 1:
        if (
            labels.dim() != 2
            or len(labels) != len(lengths)
            or max(lengths, default=0) > labels.size(1)
        ):
            raise RuntimeError(
                f"ctc_loss: targets of shape {list(labels.shape)} cannot have lengths {lengths}"
            )
        is_label = torch.arange(labels.size(1), device=labels.device) < counts.unsqueeze(1)
        labels = labels.new_empty(sum(lengths)) if labels.is_meta else labels[is_label]
    batched = log_probs.unsqueeze(1) if log_probs.dim() == 2 else log_probs
    losses = _C._ctc_loss(
        batched.double(), labels, _lengths(input_lengths), lengths, blank, zero_infinity
    )
    if reduction == "mean":
        losses = losses / counts.to(losses.device).clamp(min=1)
    return reduced(losses.view(log_probs.shape[1:-1]), reduction).to(log_probs.dtype)

"""Losses that compare each element with its own target."""

from __future__ import annotations

import math
import warnings

import rushlight as torch

from ... import _C
from ..._C import Tensor, _weighted_log
from ..._composite._shared import raised_to
from ..._core.define import submodule_composite
from ..._dispatch.conditions import anywhere
from ..._dispatch.decompositions import losses as _kinds
from .._reduction import chosen, get_enum, reduced
from ._precision import widened

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "gaussian_nll_loss", "huber_loss",
    "kl_div", "l1_loss", "mse_loss", "poisson_nll_loss", "smooth_l1_loss", "soft_margin_loss",
]  # fmt: skip

_LOG_TWO_PI = math.log(2 * math.pi)


def _pair_loss(
    name: str, input: Tensor, target: Tensor, kind: int, reduction: str, width: float = 0.0
) -> Tensor:
    """The fused loss, after any broadcasting and casts that it needs."""
    if input.shape != target.shape:
        warnings.warn(
            f"{name}: Using a target size ({target.shape}) that is different to the input size "
            f"({input.shape}). They are broadcast together, which is likely not what was meant.",
            stacklevel=3,
        )
        input, target = torch.broadcast_tensors(input, target)
    dtype = torch.promote_types(input.dtype, target.dtype)
    if not dtype.is_floating_point:
        if kind != _kinds.ABSOLUTE:
            raise NotImplementedError(f"{name} is not implemented for {dtype}")
        return reduced((input - target).abs(), reduction)
    wide = torch.promote_types(dtype, torch.float32)
    return _C._pair_loss(input.to(wide), target.to(wide), kind, reduction, width).to(dtype)


def _weighted(
    name: str, losses: Tensor, weight: Tensor, reduction: str, *, by_count: bool = False
) -> Tensor:
    if weight.shape != losses.shape:
        raise ValueError(f"{name}: weight has shape {weight.shape}, not the input's {losses.shape}")
    if reduction == "mean" and not by_count:
        return (losses * weight).sum() / weight.sum()
    return reduced(losses * weight, reduction)


@submodule_composite(autocast="float32")
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared difference. With `weight`, the mean is a weighted one."""
    if size_average is not None or reduce is not None:
        reduction = chosen(size_average, reduce, reduction)
    if weight is not None:
        return _weighted("mse_loss", mse_loss(input, target, reduction="none"), weight, reduction)
    loss = _C._pair_loss(input, target, _kinds.SQUARED, reduction, 0.0)
    return (
        _pair_loss("mse_loss", input, target, _kinds.SQUARED, reduction) if loss is None else loss
    )


@submodule_composite(autocast="float32")
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute difference. With `weight`, the mean is a weighted one."""
    reduction = chosen(size_average, reduce, reduction)
    if weight is not None:
        return _weighted("l1_loss", l1_loss(input, target, reduction="none"), weight, reduction)
    loss = _C._pair_loss(input, target, _kinds.ABSOLUTE, reduction, 0.0)
    return (
        _pair_loss("l1_loss", input, target, _kinds.ABSOLUTE, reduction) if loss is None else loss
    )


@submodule_composite(autocast="float32")
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute difference less `beta / 2`, joined by a parabola within `beta` of zero."""
    if beta < 0:
        raise RuntimeError(f"smooth_l1_loss does not support negative values for beta, got {beta}")
    if size_average is not None or reduce is not None:
        reduction = chosen(size_average, reduce, reduction)
    kind = _kinds.SMOOTH_ABSOLUTE if beta else _kinds.ABSOLUTE
    if (loss := _C._pair_loss(input, target, kind, reduction, beta)) is not None:
        return loss
    return _pair_loss("smooth_l1_loss", input, target, kind, reduction, beta)


@submodule_composite(autocast="float32")
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared difference up to `delta`, and a straight line beyond."""
    if delta <= 0:
        raise RuntimeError(
            f"huber_loss does not support non-positive values for delta, got {delta}"
        )
    if weight is not None:
        losses = huber_loss(input, target, "none", delta)
        return _weighted("huber_loss", losses, weight, reduction, by_count=True)
    if (loss := _C._pair_loss(input, target, _kinds.HUBER, reduction, delta)) is not None:
        return loss
    return _pair_loss("huber_loss", input, target, _kinds.HUBER, reduction, delta)


def _check_same_shape(name: str, input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        raise ValueError(
            f"{name}: Target size ({target.shape}) must be the same as input size ({input.shape})"
        )


def _binary_loss(
    name: str, input: Tensor, target: Tensor, kind: int, weight: Tensor | None, reduction: str
) -> Tensor:
    if weight is not None:
        losses = _binary_loss(name, widened(input), widened(target), kind, None, "none")
        return reduced(_weighted_log(weight.expand_as(losses), losses), reduction).to(target.dtype)
    if (loss := _C._pair_loss(input, target, kind, reduction, 0.0)) is not None:
        return loss
    _check_same_shape(name, input, target)
    if not target.is_floating_point() or (kind == _kinds.BINARY and target.dtype != input.dtype):
        raise RuntimeError(f"{name}: found a target of {target.dtype} but expected {input.dtype}")
    return _pair_loss(name, input, target, kind, reduction).to(target.dtype)


@submodule_composite(autocast="float32")
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross entropy of two probabilities, with each logarithm kept above -100."""
    reduction = chosen(size_average, reduce, reduction)
    return _binary_loss("binary_cross_entropy", input, target, _kinds.BINARY, weight, reduction)


@submodule_composite(autocast="float32")
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of `sigmoid(input)`. `pos_weight` scales the positive term."""
    name, kind = "binary_cross_entropy_with_logits", _kinds.BINARY_WITH_LOGITS
    reduction = chosen(size_average, reduce, reduction)
    if pos_weight is None:
        return _binary_loss(name, input, target, kind, weight, reduction)
    _check_same_shape(name, input, target)
    logits, wanted = widened(input), widened(target)
    if_true, if_false = (
        _binary_loss(name, logits, torch.full_like(wanted, label), kind, None, "none")
        for label in (1, 0)
    )
    losses = _weighted_log(pos_weight.expand_as(logits) * wanted, if_true)
    losses = losses + _weighted_log(1 - wanted, if_false)
    if weight is not None:
        losses = _weighted_log(weight.expand_as(losses), losses)
    return reduced(losses, reduction).to(target.dtype)


@submodule_composite(autocast="float32")
def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`log(1 + exp(-target * input))`, for targets of 1 or -1."""
    margins = widened(input) * widened(target).expand_as(input)
    settings = (_kinds.BINARY_WITH_LOGITS, chosen(size_average, reduce, reduction))
    return _pair_loss("soft_margin_loss", margins, torch.ones_like(margins), *settings).to(
        input.dtype
    )


@submodule_composite(autocast="float32")
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """`target * (log(target) - input)`. Of the reductions, "batchmean" gives the divergence."""
    reduction = chosen(size_average, reduce, reduction)
    if not (input.is_floating_point() and target.is_floating_point()):
        raise RuntimeError(
            f"kl_div needs floating-point inputs, got {input.dtype} and {target.dtype}"
        )
    losses = (_C._relative_entropy_of_logs if log_target else _C._relative_entropy)(target, input)
    if reduction == "batchmean":
        return losses.sum() / input.size(0) if input.dim() else losses.sum()
    return reduced(losses, reduction)


@submodule_composite(autocast="float32")
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of counts, given rates or their logarithms.

    `full` adds Stirling's approximation of `log(target!)`.
    """
    if size_average is not None or reduce is not None:
        reduction = chosen(size_average, reduce, reduction)
    get_enum(reduction)
    rates, logs = (input.exp(), input) if log_input else (input, _C._log_of_chance(input + eps))
    losses = rates - _weighted_log(target, logs)
    if full:
        # For a large count, the terms above all but cancel Stirling's.
        is_few = target <= 1
        counts = target.to(losses.dtype).masked_fill(is_few, 1)
        log_counts = counts.log()
        if log_input:
            deviances = _C._deviance_of_logs(log_counts, input)
        else:
            deviances = _C._deviance(counts, input + eps) - eps
        losses = losses.where(is_few, deviances.add(log_counts + _LOG_TWO_PI, alpha=0.5))
    return reduced(losses, reduction)


@submodule_composite()
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of `target` under a normal, with its constant term if `full`."""
    if not isinstance(var, Tensor):
        var = torch.full_like(input, var)
    if anywhere(var < 0):
        raise ValueError("gaussian_nll_loss: var has negative entry/entries")
    if var.shape != input.shape and var.shape == input.shape[:-1]:
        var = var.unsqueeze(-1)
    differing = [v for v, n in zip(var.shape, input.shape, strict=False) if v != n]
    if var.dim() != input.dim() or differing not in ([], [1]):
        raise ValueError(f"gaussian_nll_loss: var of shape {var.shape} does not suit {input.shape}")
    get_enum(reduction)
    # The floor changes the value but not the gradient.
    var = raised_to(var, eps)
    losses = (var.log() + ((input - target) / var.sqrt()).square()) / 2
    return reduced(losses + _LOG_TWO_PI / 2 if full else losses, reduction)

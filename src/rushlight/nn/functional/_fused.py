"""The fused layers again, out of ordinary operations.

These serve the arguments that the fused loops do not take, and backward passes that must
themselves be differentiated.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import rushlight as torch

from ..._C import Tensor, _attention_softmax, _weighted_log, linear

# PairLoss and Cell in csrc/kernels/layers.h.
SQUARED, ABSOLUTE, SMOOTH_ABSOLUTE, HUBER, BINARY, BINARY_WITH_LOGITS = range(6)
TANH, RELU, GRU, LSTM = range(4)

Gradients = Sequence[Tensor | None]


def widened(tensor: Any) -> Any:
    """A half-precision tensor as float32, and anything else as it is."""
    narrow = isinstance(tensor, Tensor) and tensor.dtype in (torch.float16, torch.bfloat16)
    return tensor.float() if narrow else tensor


def _binary_slope(chance: Tensor, gap: Tensor) -> Tensor:
    """The slope of binary cross entropy, which stays finite with room for a weight.

    At a chance of 0 or 1 it is the limit if the target agrees, and otherwise 1e12 times the gap.
    """
    variance = chance * (1 - chance)
    at_ends = torch.where(gap == 0, 1 - 2 * chance, gap * 1e12)
    least = 1e-44 if chance.dtype is torch.float64 else 1e-30
    is_end = variance == 0
    return torch.where(is_end, at_ends, gap / variance.masked_fill(is_end, 1).clamp(min=least))


def pair_loss_gradients(
    grads: Sequence[Tensor], inputs: Sequence[Tensor], kind: float, share: float, width: float
) -> Gradients:
    """The gradients of `_C._pair_loss` for its input and target."""
    (input, target), grad = inputs, grads[0] * share
    gap = input - target
    if kind == BINARY:
        is_end = (input == 0) | (input == 1)
        logits = torch.where(is_end, 200 * input - 100, input.masked_fill(is_end, 0.5).logit())
        return grad * _binary_slope(input, gap), -grad * logits.clamp(min=-100)
    if kind == BINARY_WITH_LOGITS:
        is_likely = input > 0
        smaller = torch.where(is_likely, -input, input).sigmoid()
        slope = torch.where(is_likely, (1 - target) - smaller, smaller - target)
        # A masked logit that its target agrees with gives the target no gradient either.
        by_target = input.masked_fill((slope == 0) & input.isinf(), 0)
        return grad * slope, -_weighted_log(grad, by_target)
    if kind == SQUARED:
        slope = 2 * gap
    elif kind == ABSOLUTE:
        slope = gap.sign()
    else:
        slope = gap.clamp(-width, width) / (1 if kind == HUBER else width)
    return grad * slope, -grad * slope


def class_loss_gradients(
    grads: Sequence[Tensor], saved: Sequence[Any], from_logits: float
) -> Gradients:
    """The gradient of `_C._class_loss`."""
    scores, classes, shares = saved
    is_picked = classes.unsqueeze(1) == torch.arange(scores.size(1), device=classes.device)
    if from_logits:
        counted = scores.masked_fill((shares == 0).unsqueeze(1), 0)
        others = counted.softmax(1).masked_fill(is_picked, 0)
        slopes = torch.where(is_picked, -others.sum(1, True), others)
    else:
        # A slope that is constant still depends on the scores, so that its derivative is zero.
        slopes = scores.clone().zero_() - is_picked.to(shares)
    return (slopes * (grads[0] * shares).unsqueeze(1),)


def _gradients_by_rerunning(
    formula: Callable[..., Sequence[Any]], inputs: Gradients, grads: Gradients
) -> Gradients:
    # Fresh views keep the derivatives partial where one input was computed from another.
    views = [None if x is None else x.view_as(x) for x in inputs]
    outputs = [output for output in formula(*views) if output is not None]
    pairs = [(y, g) for y, g in zip(outputs, grads, strict=True) if g is not None]
    wanted = [view for view in views if view is not None and view.requires_grad]
    ends, seeds = zip(*pairs, strict=True)
    found = iter(torch.autograd.grad(ends, wanted, seeds, create_graph=True, allow_unused=True))
    return [next(found) if view is not None and view.requires_grad else None for view in views]


def _cell(kind: float, new: Tensor, past: Tensor, hidden: Tensor, cell: Any) -> tuple[Tensor, Any]:
    if kind == LSTM:
        admit, keep, candidate, show = (new + past).chunk(4, -1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        return show.sigmoid() * cell.tanh(), cell
    if kind == GRU:
        reset, keep, _ = (new + past).sigmoid().chunk(3, -1)
        candidate = (new.chunk(3, -1)[2] + reset * past.chunk(3, -1)[2]).tanh()
        return (hidden - candidate) * keep + candidate, None
    return (new + past).tanh() if kind == TANH else (new + past).relu(), None


def recurrent_layer(
    kind: float,
    reverse: float,
    input: Tensor,
    hidden: Any,
    cell: Any,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
    projection: Tensor | None = None,
) -> tuple[Any, Tensor, Any]:
    """`_C._recurrent_layer`, for any dtype and with an optional projection of the hidden state."""
    new = linear(input, weight_ih, bias_ih)
    steps = new.split(1) if input.dim() == 3 else (new,)
    if hidden is None:
        hidden = new.new_zeros(*steps[0].shape[:-1], weight_hh.size(1))
    if cell is None and kind == LSTM:
        cell = new.new_zeros(*steps[0].shape[:-1], weight_hh.size(0) // 4)
    order, outputs = -1 if reverse else 1, []
    for step in steps[::order]:
        hidden, cell = _cell(kind, step, linear(hidden, weight_hh, bias_hh), hidden, cell)
        if projection is not None:
            hidden = linear(hidden, projection)
        outputs.append(hidden)
    return torch.cat(outputs[::order]) if input.dim() == 3 else None, hidden, cell


def recurrent_gradients(
    grads: Gradients, inputs: Gradients, kind: float, reverse: float
) -> Gradients:
    """The gradients of `_C._recurrent_layer`."""
    return _gradients_by_rerunning(lambda *x: recurrent_layer(kind, reverse, *x), inputs, grads)


def masked_softmax(scores: Tensor) -> Tensor:
    """The softmax over the last dimension, or zeros where every score is -inf."""
    if (weights := _attention_softmax(scores)) is not None:
        return weights
    blind = (scores == -math.inf).all(-1, keepdim=True)
    return scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)


def masked_softmax_gradients(grads: Sequence[Tensor], saved: Sequence[Tensor]) -> Gradients:
    """The gradient of `_C._attention_softmax`, from its result."""
    (grad,), (weights,) = grads, saved
    return ((grad - (grad * weights).sum(-1, True)) * weights,)


def attention_weights(
    query: Tensor, key: Tensor, mask: Tensor | None, is_causal: float, scale: float
) -> Tensor:
    """How much each query takes from each key. One that may see no key takes nothing."""
    scores = (query * scale) @ key.transpose(-2, -1)
    if mask is not None:
        scores = scores + mask
    if is_causal:
        future = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).triu(1)
        scores = scores.masked_fill(future, -math.inf)
    return scores.softmax(-1) if mask is None else masked_softmax(scores)


def attention_gradients(
    grads: Gradients, inputs: Gradients, is_causal: float, scale: float
) -> Gradients:
    """The gradients of `_C._attention`."""

    def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> list[Tensor]:
        return [attention_weights(query, key, mask, is_causal, scale) @ value]

    return _gradients_by_rerunning(attend, inputs, grads)

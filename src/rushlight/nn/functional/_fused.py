"""The fused layers again, out of ordinary operations.

These serve the arguments that the fused loops do not take, and backward passes that must
themselves be differentiated.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import rushlight as torch

from ..._C import Tensor, linear

# PairLoss and Cell in csrc/kernels/layers.h.
SQUARED, ABSOLUTE, SMOOTH_ABSOLUTE, HUBER, BINARY, BINARY_WITH_LOGITS = range(6)
TANH, RELU, GRU, LSTM = range(4)

Gradients = Sequence[Tensor | None]


def widened(tensor: Any) -> Any:
    """A half-precision tensor as float32, and anything else as it is."""
    narrow = isinstance(tensor, Tensor) and tensor.dtype in (torch.float16, torch.bfloat16)
    return tensor.float() if narrow else tensor


def pair_loss_gradients(
    grads: Sequence[Tensor], inputs: Sequence[Tensor], kind: float, share: float, width: float
) -> Gradients:
    """The gradients of `_C._pair_loss` for its input and target."""
    (input, target), grad = inputs, grads[0] * share
    gap = input - target
    if kind == BINARY:
        return grad * gap / (input * (1 - input)).clamp(min=1e-12), -grad * input.logit()
    if kind == BINARY_WITH_LOGITS:
        return grad * (input.sigmoid() - target), -grad * input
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
    columns = torch.arange(scores.size(1), device=classes.device)
    # A slope that is constant still depends on the scores, so that its derivative is zero.
    slopes = scores.softmax(1) if from_logits else scores.clone().zero_()
    slopes = slopes - (classes.unsqueeze(1) == columns).to(shares)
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
    if mask is None:
        return scores.softmax(-1)
    blind = (scores == -math.inf).all(-1, keepdim=True)
    return scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)


def attention_gradients(
    grads: Gradients, inputs: Gradients, is_causal: float, scale: float
) -> Gradients:
    """The gradients of `_C._attention`."""

    def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> list[Tensor]:
        return [attention_weights(query, key, mask, is_causal, scale) @ value]

    return _gradients_by_rerunning(attend, inputs, grads)

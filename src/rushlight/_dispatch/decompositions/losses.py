"""The losses between pairs of elements, over classes, and over alignments."""

from __future__ import annotations

from math import inf

from ... import _C
from ..._C import Tensor
from ..._core.constants import NAMED
from ..conditions import anywhere, first_where
from ._shared import have_fused_dtype

# PairLoss in csrc/kernels/layers.h.
SQUARED, ABSOLUTE, SMOOTH_ABSOLUTE, HUBER, BINARY, BINARY_WITH_LOGITS = range(6)

# A finite logarithm of nothing, since the slopes of a sum of two infinite ones are NaN.
_IMPOSSIBLE = -1e300


def _reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"{reduction} is not a valid value for reduction")
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


def _binary_losses(input: Tensor, target: Tensor) -> Tensor:
    for role, values in (("input", input), ("target", target)):
        if anywhere(is_wrong := values.detach().clamp(0, 1) != values):
            raise RuntimeError(
                f"binary_cross_entropy: all elements of {role} should be between 0 and 1, but one "
                f"is {first_where(values, is_wrong)}"
            )
    return _C._binary_loss(input, target, 1e-30 if input.element_size() == 4 else 1e-44)


def pair_loss(
    input: Tensor, target: Tensor, kind: int, reduction: str, width: float
) -> Tensor | None:
    if not have_fused_dtype(input, target) or input.shape != target.shape:
        return None
    if kind == SQUARED:
        losses = (input - target).square()
    elif kind == ABSOLUTE:
        losses = (input - target).abs()
    elif kind == BINARY:
        losses = _binary_losses(input, target)
    elif kind == BINARY_WITH_LOGITS:
        losses = _C._logistic_loss(input, target)
    else:
        losses = _C._rounded_abs(input - target, width, 1 if kind == HUBER else width)
    return _reduced(losses, reduction)


def class_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    from_logits: bool,
) -> Tensor | None:
    is_taken = have_fused_dtype(input) and input.dim() == 2 and target.dtype is NAMED["int64"]
    if not is_taken or target.shape != input.shape[:1]:
        return None
    is_idle = target == ignore_index
    classes, shares = target.masked_fill(is_idle, 0), (~is_idle).to(input.dtype)
    if weight is not None:
        if weight.shape != input.shape[1:] or weight.dtype is not input.dtype:
            raise RuntimeError(
                f"nll_loss: weight should have one {input.dtype} for each of {input.size(1)} "
                f"classes, but is {weight.dtype} of shape {list(weight.shape)}"
            )
        shares = weight.gather(0, classes).masked_fill(is_idle, 0)
        is_idle = shares == 0
    # A row that does not count may hold anything, and must not put NaN in the gradient.
    scores = input.masked_fill(is_idle.unsqueeze(1), 0)
    logs = scores.log_softmax(1) if from_logits else _C._with_tied_gradient(scores)
    losses = logs.gather(1, classes.unsqueeze(1)).squeeze(1) * -shares
    return losses.sum() / shares.sum() if reduction == "mean" else _reduced(losses, reduction)


def _alignment_states(targets: Tensor, lengths: tuple[int, ...], blank: int) -> Tensor:
    """A row of labels for each sequence, with blanks before, between and after, and to pad it."""
    rows = [
        _C.constant_pad_nd(labels, (0, max(lengths) + 1 - len(labels)), blank)
        for labels in targets.reshape(-1).split(lengths)
    ]
    labels = _C.stack(rows)
    return _C.stack([_C.full_like(labels, blank), labels], 2).flatten(1)[:, :-1]


def _from_behind(values: Tensor, places: int, filler: float) -> Tensor:
    return _C.constant_pad_nd(values, (places, 0), filler)[:, :-places]


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: tuple[int, ...],
    target_lengths: tuple[int, ...],
    blank: int,
    zero_infinity: bool,
) -> Tensor:
    frames, batch, _ = log_probs.shape
    if not len(input_lengths) == len(target_lengths) == batch or not all(
        0 <= length <= frames for length in input_lengths
    ):
        raise RuntimeError(
            f"ctc_loss: lengths {list(input_lengths)} and {list(target_lengths)} do not fit "
            f"log_probs of shape {list(log_probs.shape)}"
        )
    device, states = log_probs.device, _alignment_states(targets, target_lengths, blank)
    lengths = _C.tensor(input_lengths, device=device).unsqueeze(1)
    is_over = _C.arange(frames, device=device).view(-1, 1, 1) >= lengths
    log_probs = log_probs.masked_fill(is_over, 0)
    emitted = log_probs.gather(2, states.expand(frames, -1, -1)).clamp(min=_IMPOSSIBLE)
    may_not_skip = states == _from_behind(states, 2, blank)
    scores = _from_behind(log_probs.new_full(states.shape, _IMPOSSIBLE), 1, 0)
    for emission, has_ended in zip(emitted.unbind(), is_over.unbind(), strict=True):
        skipping = _from_behind(scores, 2, _IMPOSSIBLE).masked_fill(may_not_skip, _IMPOSSIBLE)
        arriving = _C.stack([scores, _from_behind(scores, 1, _IMPOSSIBLE), skipping]).logsumexp(0)
        scores = _C.where(has_ended, scores, arriving + emission)
    ends = _C.tensor([[2 * length, 2 * length + 1] for length in target_lengths], device=device)
    losses = -_C.constant_pad_nd(scores, (1, 0), _IMPOSSIBLE).gather(1, ends).logsumexp(1)
    # As in PyTorch, the slopes are those in the logits under a log_softmax, where this is constant.
    mass = log_probs.exp().masked_fill(is_over, 0).sum((0, 2))
    losses = losses + (mass - mass.detach())
    return losses.masked_fill(losses > -_IMPOSSIBLE / 2, 0 if zero_infinity else inf)

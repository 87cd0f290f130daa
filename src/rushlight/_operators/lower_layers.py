"""The fused layers, as the operators that ATen has for them."""

from __future__ import annotations

import math
from typing import Any

import rushlight as torch

from .._C import Tensor, _Primitive
from .aten import aten
from .kernels import REDUCTIONS
from .lower_shaping import outline


def _checked(op: _Primitive, *args: Any) -> Any:
    """The outline of the result. It is None where the primitive declines the call."""
    return op.run(*(outline(each) if isinstance(each, Tensor) else each for each in args))


def _per_axis(sizes: Any, rank: int) -> list[int]:
    listed = [sizes] if isinstance(sizes, int) else list(sizes)
    return listed * rank if len(listed) == 1 else listed


def _convolution(op: _Primitive, input: Tensor, weight: Tensor, bias: Any, *args: Any) -> Tensor:
    _checked(op, input, weight, bias, *args)
    given = {each.name: value for each, value in zip(op.parameters[3:], args, strict=True)}
    rank, padding = weight.dim() - 2, given["padding"]
    stride, dilation, extra = (
        _per_axis(given.get(name, 0), rank) for name in ("stride", "dilation", "output_padding")
    )
    batch = input.unsqueeze(0) if input.dim() == rank + 1 else input
    if padding == "same":
        totals = [step * (size - 1) for step, size in zip(dilation, weight.shape[2:], strict=True)]
        padding = [total // 2 for total in totals]
        if any(total % 2 for total in totals):
            batch = torch.constant_pad_nd(
                batch, [n for each in totals[::-1] for n in (0, each % 2)]
            )
    padding = _per_axis(0 if padding == "valid" else padding, rank)
    settings = stride, padding, dilation, "transpose" in op.name, extra, given["groups"]
    result = torch.convolution(batch, weight, bias, *settings)
    return result.squeeze(0) if input.dim() == rank + 1 else result


_POOLS = {
    "max_pool": "max_pool{}d_with_indices",
    "avg_pool": "avg_pool{}d",
    "adaptive_max_pool": "adaptive_max_pool{}d",
    "adaptive_avg_pool": "_adaptive_avg_pool{}d",
}


def _pool(op: _Primitive, input: Tensor, rank: int, *args: Any) -> Any:
    _checked(op, input, rank, *args)
    func = getattr(aten, _POOLS[op.name].format(max(rank, 2))).default
    values = []
    for parameter, value in zip(op.parameters[2:], args, strict=True):
        if parameter.type == "Ints":
            # One dimension is pooled as two, of which the first has one element.
            first = [int(parameter.name != "padding")] * (rank == 1)
            value = first + _per_axis(value, rank) if value not in (None, ()) else []
        values.append(value)
    if rank > 1:
        return func(input, *values)
    result = func(input.unsqueeze(-2), *values)
    return (
        result.squeeze(-2) if isinstance(result, Tensor) else tuple(x.squeeze(-2) for x in result)
    )


def _group_norm(op: _Primitive, input: Tensor, groups: int, *args: Any) -> Tensor:
    _checked(op, input, groups, *args)
    weight, bias, eps, _ = args
    sizes = *input.shape[:2], math.prod(input.shape[2:])
    return aten.native_group_norm.default(input, weight, bias, *sizes, groups, eps)[0]


def _pad(op: _Primitive, input: Tensor, pad: tuple[int, ...], mode: str) -> Any:
    _checked(op, input, pad, mode)
    kind = {"reflect": "reflection", "replicate": "replication"}.get(mode)
    return (
        getattr(aten, f"{kind}_pad{len(pad) // 2}d").default(input, pad) if kind else NotImplemented
    )


def _pair_loss(op: _Primitive, input: Tensor, target: Tensor, *args: Any) -> Any:
    if _checked(op, input, target, *args) is None:
        return None
    kind, reduction, width = args[0], REDUCTIONS.index(args[1]), args[2]
    # In the order of PairLoss in csrc/kernels/layers.h.
    func, *rest = [
        (aten.mse_loss, reduction),
        (None,),
        (aten.smooth_l1_loss, reduction, width),
        (aten.huber_loss, reduction, width),
        (aten.binary_cross_entropy, None, reduction),
        (aten.binary_cross_entropy_with_logits, None, None, reduction),
    ][kind]
    return NotImplemented if func is None else func.default(input, target, *rest)


def _class_loss(op: _Primitive, input: Tensor, target: Tensor, *args: Any) -> Any:
    if _checked(op, input, target, *args) is None:
        return None
    weight, ignore_index, reduction, from_logits = args
    scores = input.log_softmax(1) if from_logits else input
    settings = weight, REDUCTIONS.index(reduction), ignore_index
    return aten.nll_loss_forward.default(scores, target, *settings)[0]


LOWERINGS = {
    "conv1d conv2d conv3d conv1d_named_padding conv2d_named_padding conv3d_named_padding "
    "conv_transpose1d conv_transpose2d conv_transpose3d": _convolution,
    " ".join(_POOLS): _pool,
    "layer_norm": lambda op, *args: aten.native_layer_norm.default(*args[:-1])[0],
    "batch_norm": lambda op, *args: aten.native_batch_norm.default(*args[:-1])[0],
    "group_norm": _group_norm,
    "pad_with_input": _pad,
    "pair_loss": _pair_loss,
    "class_loss": _class_loss,
}

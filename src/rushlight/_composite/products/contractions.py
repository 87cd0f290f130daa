"""Sums of products over chosen dimensions."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from .._define import composite


@composite(method=False)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output `k`, over the last dimension."""
    batch = input1.shape[:-1]
    sizes = (*input1.shape[-1:], *input2.shape[-1:])
    if weight.dim() != 3 or input2.shape[:-1] != batch or sizes != weight.shape[1:]:
        raise RuntimeError(
            f"bilinear: inputs of shapes {list(input1.shape)} and {list(input2.shape)} "
            f"do not fit a weight of shape {list(weight.shape)}"
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(
            f"bilinear: expected a bias of shape [{weight.shape[0]}], but got {list(bias.shape)}"
        )
    halfway = _C.linear(input2, weight.flatten(0, 1)).view(*batch, *weight.shape[:2])
    result = (halfway @ input1.unsqueeze(-1)).squeeze(-1)
    return result if bias is None else result + bias

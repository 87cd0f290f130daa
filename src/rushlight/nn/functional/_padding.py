"""Borders around the last dimensions of a tensor."""

from __future__ import annotations

from collections.abc import Sequence

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _pad_with_input
from rushlight._core.define import submodule_composite

__all__ = ["pad"]


def _pad_policy(input: Tensor, pad: Sequence[int], mode: str = "", value: object = 0) -> str | None:
    return "float32" if mode == "replicate" or (mode == "reflect" and len(pad) < 6) else None


@submodule_composite(autocast=_pad_policy)
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Extend the last dimensions by the amounts in `pad`: before and after, from the last one.

    The border is a constant `value`, or made of the input in "reflect", "replicate" or "circular"
    mode. A negative amount crops.
    """
    if mode == "constant":
        return torch.constant_pad_nd(input, pad, 0 if value is None else value)
    if value:
        raise RuntimeError(f"pad: {mode} mode takes no value, but got {value}")
    return _pad_with_input(input, pad, mode)

"""Borders around the last dimensions of a tensor."""

from __future__ import annotations

from collections.abc import Sequence

import rushlight as torch
from rushlight import Tensor
from rushlight._composite._define import submodule_composite

__all__ = ["pad"]


def _source_positions(mode: str, size: int, before: int, after: int) -> Tensor:
    """For each position of the padded dimension, the one of the input that it copies."""
    first, kept = max(-before, 0), size + min(before, 0) + min(after, 0)
    longest = {"reflect": size - 1, "circular": kept, "replicate": max(before, after)}[mode]
    shortest_result = int(mode != "circular")
    if max(before, after) > longest or size + before + after < shortest_result or size == 0:
        raise RuntimeError(
            f"pad: a dimension of size {size} cannot be padded by ({before}, {after}) "
            f"in {mode} mode"
        )
    positions = torch.arange(-before, size + after)
    if mode == "replicate":
        return positions.clamp(0, size - 1)
    if mode == "reflect":
        return size - 1 - (size - 1 - positions.abs()).abs()
    return (positions - first) % max(kept, 1) + first


@submodule_composite()
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Extend the last dimensions by the amounts in `pad`: before and after, from the last one.

    The border is a constant `value`, or made of the input in "reflect", "replicate" or "circular"
    mode. A negative amount crops.
    """
    if mode == "constant":
        return torch.constant_pad_nd(input, pad, 0 if value is None else value)
    if mode not in ("reflect", "replicate", "circular"):
        raise NotImplementedError(f"pad: Unrecognised padding mode {mode!r}")
    if value:
        raise RuntimeError(f"pad: {mode} mode takes no value, but got {value}")
    padded_dims, odd = divmod(len(pad), 2)
    if odd or padded_dims > input.dim():
        raise RuntimeError(
            f"pad: the padding {list(pad)} must have two amounts for each of the last dimensions "
            f"of {list(input.shape)}"
        )
    if padded_dims not in (1, 2, 3) or input.dim() - padded_dims not in (1, 2):
        raise NotImplementedError(
            f"pad: {mode} mode pads one to three dimensions that follow channels and perhaps a "
            f"batch, but got padding {list(pad)} for shape {list(input.shape)}"
        )
    for pair in range(padded_dims):
        dim = -1 - pair
        positions = _source_positions(mode, input.size(dim), pad[2 * pair], pad[2 * pair + 1])
        input = input.index_select(dim, positions)
    return input

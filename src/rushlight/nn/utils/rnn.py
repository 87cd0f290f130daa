"""Batches of sequences with different lengths."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import rushlight as torch

from ..._C import Tensor
from .._packed_sequence import PackedSequence, PackedSequence_, invert_permutation

__all__ = [
    "PackedSequence",
    "PackedSequence_",
    "invert_permutation",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


def _present(counts: Tensor, limit: int) -> Tensor:
    """A mask whose row `i` starts with `counts[i]` trues."""
    return torch.arange(limit, device=counts.device) < counts.unsqueeze(1)


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Drop the padding of (steps, batch, ...). Lengths descend, unless not `enforce_sorted`."""
    counts = torch.as_tensor(lengths, dtype=torch.int64, device="cpu")
    steps_first = input.transpose(0, 1) if batch_first else input
    if (
        input.numel() == 0
        or counts.shape != steps_first.shape[1:2]
        or counts.min() <= 0
        or counts.max() > len(steps_first)
    ):
        raise RuntimeError(
            f"cannot pack a tensor of shape {list(input.shape)} with lengths {counts.tolist()}: "
            "each sequence needs a length from 1 to the number of steps"
        )
    order = None
    if not enforce_sorted:
        counts, order = counts.sort(descending=True)
        steps_first = steps_first.index_select(1, order)
    elif (counts[1:] > counts[:-1]).any():
        raise RuntimeError(
            f"lengths {counts.tolist()} must be sorted in decreasing order, or pass "
            "enforce_sorted=False"
        )
    present = _present(counts, int(counts[0])).T
    return PackedSequence(steps_first[: len(present)][present], present.sum(1), order)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The inverse of `pack_padded_sequence`: the padded batch, and the lengths."""
    data, batch_sizes, _, inverse = sequence
    present = _present(batch_sizes, int(batch_sizes[0]))
    steps, batch = present.shape
    if len(data) != (count := int(batch_sizes.sum())):
        raise RuntimeError(f"batch_sizes add up to {count}, but the data has {len(data)} rows")
    if total_length is not None and total_length < steps:
        raise ValueError(f"total_length {total_length} is below the longest sequence's {steps}")
    padded = data.new_full((total_length or steps, batch, *data.shape[1:]), padding_value)
    padded[present.nonzero(as_tuple=True)] = data
    lengths = present.sum(0)
    padded = padded.transpose(0, 1) if batch_first else padded
    if inverse is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, inverse), lengths[inverse]


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences as (steps, batch, ...), padding the short ones."""
    if not isinstance(sequences, Iterable) or not (members := list(sequences)):
        raise RuntimeError(f"pad_sequence needs a non-empty list of sequences, got {sequences!r}")
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"padding_side must be 'left' or 'right', got {padding_side!r}")
    first, steps = members[0], max(member.size(0) for member in members)
    rows = []
    for member in members:
        padding = first.new_full((steps - len(member), *first.shape[1:]), padding_value)
        parts = [member.to(first.dtype), padding]
        rows.append(torch.cat(parts if padding_side == "right" else parts[::-1]))
    return torch.stack(rows, 0 if batch_first else 1)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    """The inverse of `pad_sequence`."""
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[: int(length)].clone() for row, length in zip(rows, lengths, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences."""
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The inverse of `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))

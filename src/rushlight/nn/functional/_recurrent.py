"""One recurrent layer in one direction, by the fused loop where it fits."""

from __future__ import annotations

import itertools
from typing import Any

import rushlight as torch

from ... import _C
from ..._C import Tensor
from ..._dispatch.autocast import settings as autocast
from ..._dispatch.decompositions._shared import FUSED_DTYPES
from ..._dispatch.decompositions.recurrent import LSTM, recurrent_layer


def _states_for_autocast(
    kind: int,
    is_packed: bool,
    input: Tensor,
    hidden: Any,
    cell: Any,
    weight_ih: Tensor,
    weight_hh: Tensor,
) -> tuple[Any, Any]:
    """A dense LSTM's layer is narrowed whole. Elsewhere the products are, and not the states."""
    is_whole = kind == LSTM and input.dim() == 3 and not is_packed
    dtype = torch.get_autocast_dtype("cpu")
    batch = (1, input.size(1)) if input.dim() == 3 else (input.size(0),)
    if hidden is None:
        hidden = input.new_zeros(*batch, weight_hh.size(1))
    if cell is None and kind == LSTM:
        cell = input.new_zeros(*batch, weight_ih.size(0) // 4)
    return (hidden.to(dtype), cell.to(dtype)) if is_whole else (hidden, cell)


def _run(kind: int, reverse: bool, input: Tensor, *tensors: Any, is_packed: bool = False) -> Any:
    """One layer and direction. `tensors` are its two states, its weights and any projection."""
    if autocast.enabled and input.dtype is not torch.float64:
        tensors = (*_states_for_autocast(kind, is_packed, input, *tensors[:4]), *tensors[2:])
    elif input.dtype in FUSED_DTYPES and len(tensors) == 6:
        return _C._recurrent_layer(kind, reverse, input, *tensors)
    return recurrent_layer(kind, reverse, input, *tensors)


def _run_packed(
    kind: int,
    reverse: bool,
    batch_sizes: list[int],
    data: Tensor,
    states: list[Any],
    weights: list[Any],
) -> Any:
    """The same on packed data, as a dense run for each stretch in which no sequence ends."""
    stretches = [(len(list(run)), batch) for batch, run in itertools.groupby(batch_sizes)]
    pieces = data.split([steps * batch for steps, batch in stretches])
    order, outputs = -1 if reverse else 1, []
    for piece, (steps, batch) in list(zip(pieces, stretches, strict=True))[::order]:
        active = [None if state is None else state[:, :batch] for state in states]
        output, *ends = _run(
            kind, reverse, piece.unflatten(0, (steps, batch)), *active, *weights, is_packed=True
        )
        outputs.append(output.flatten(0, 1))
        states = [
            None if end is None else torch.cat([end, state[:, batch:].type_as(end)], 1)
            for end, state in zip(ends, states, strict=True)
        ]
    return torch.cat(outputs[::order]), *states

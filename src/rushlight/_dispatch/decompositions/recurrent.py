"""One direction of one recurrent layer."""

from __future__ import annotations

from typing import Any

from ..._C import Tensor, cat, linear

# Cell in csrc/kernels/layers.h.
TANH, RELU, GRU, LSTM = range(4)


def _check_states(input: Tensor, weight_hh: Tensor, hidden: Any, cell: Any) -> None:
    """The formulas would broadcast a state of the wrong shape."""
    for state, size in ((hidden, weight_hh.size(1)), (cell, weight_hh.size(0) // 4)):
        if state is not None and state.shape[-2:] != (input.size(-2), size):
            raise RuntimeError(
                f"a state of shape {list(state.shape)} is not for a batch of {input.size(-2)} "
                f"and a size of {size}"
            )


def _cell(kind: int, new: Tensor, past: Tensor, hidden: Tensor, cell: Any) -> tuple[Tensor, Any]:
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
    kind: int,
    reverse: bool,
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
    _check_states(input, weight_hh, hidden, cell)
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
    return cat(outputs[::order]) if input.dim() == 3 else None, hidden, cell

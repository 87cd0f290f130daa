"""Recurrent layers and cells as functions of their weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor
from .._core.define import exported
from .._dispatch.decompositions.recurrent import GRU, LSTM, RELU, TANH
from . import functional as F
from .functional._recurrent import _run, _run_packed


def _states(kind: int, hx: Any, dims: int) -> list[Any]:
    """The hidden state and the cell state, which only an LSTM has."""
    states = [hx] if isinstance(hx, Tensor) else list(hx)
    if len(states) != 1 + (kind == LSTM) or any(state.dim() != dims for state in states):
        expected = "two states" if kind == LSTM else "one state"
        shapes = [list(state.shape) for state in states]
        raise RuntimeError(f"hx must be {expected} of {dims} dimensions, not of shapes {shapes}")
    return [*states, None][:2]


def _cell(kind: int) -> Callable[..., Any]:
    def step(
        input: Tensor,
        hx: Any,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Tensor | None = None,
        b_hh: Tensor | None = None,
    ) -> Any:
        """One step of a recurrent layer, with given weights."""
        if input.dim() != 2:
            raise RuntimeError(f"input must be (batch, features), not {list(input.shape)}")
        if b_ih is None and b_hh is not None:
            b_ih = torch.zeros_like(b_hh)
        elif b_hh is None and b_ih is not None:
            b_hh = torch.zeros_like(b_ih)
        _, hidden, cell = _run(kind, False, input, *_states(kind, hx, 2), w_ih, w_hh, b_ih, b_hh)
        return (hidden, cell) if kind == LSTM else hidden

    return step


def _weights_by_run(
    kind: int, params: Sequence[Tensor], has_biases: bool, runs: int
) -> list[list[Any]]:
    """For each layer and direction: two weights, two biases or Nones, and any projection."""
    each = 4 if has_biases else 2
    if kind == LSTM and len(params) == (each + 1) * runs:
        each += 1
    if runs < 1 or len(params) != each * runs:
        raise RuntimeError(
            f"expected {each} parameters for each of {runs} layers and directions, "
            f"but got {len(params)} in all"
        )
    groups = [params[start : start + each] for start in range(0, len(params), each)]
    return [[*own] if has_biases else [*own[:2], None, None, *own[2:]] for own in groups]


def _stack(
    kind: int,
    data: Tensor,
    batch_sizes: list[int] | None,
    hx: Any,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, ...]:
    directions, states = 2 if bidirectional else 1, _states(kind, hx, 3)
    weights = _weights_by_run(kind, params, has_biases, num_layers * directions)
    expected = (len(weights), data.size(1) if batch_sizes is None else batch_sizes[0])
    for state in states:
        if state is not None and state.shape[:2] != expected:
            raise RuntimeError(f"hx must start with sizes {expected}, not {list(state.shape)}")
    ends = []
    for layer in range(num_layers):
        if layer and dropout:
            data = F.dropout(data, dropout, train)
        outputs = []
        for direction in range(directions):
            run, reverse = layer * directions + direction, direction == 1
            own = [None if state is None else state[run : run + 1] for state in states]
            if batch_sizes is None:
                output, *end = _run(kind, reverse, data, *own, *weights[run])
            else:
                output, *end = _run_packed(kind, reverse, batch_sizes, data, own, weights[run])
            outputs.append(output)
            ends.append(end if kind == LSTM else end[:1])
        data = torch.cat(outputs, -1)
    return data, *(torch.cat(parts) for parts in zip(*ends, strict=True))


def _layers(kind: int) -> Callable[..., tuple[Tensor, ...]]:
    def dense(
        input: Tensor,
        hx: Any,
        params: Sequence[Tensor],
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> tuple[Tensor, ...]:
        if input.dim() != 3:
            raise RuntimeError(f"input must have 3 dimensions, not shape {list(input.shape)}")
        steps = input.transpose(0, 1) if batch_first else input
        output, *ends = _stack(
            kind, steps, None, hx, params, has_biases, num_layers, dropout, train, bidirectional
        )
        return output.transpose(0, 1) if batch_first else output, *ends

    def packed(data: Tensor, batch_sizes: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        sizes = batch_sizes.tolist() if batch_sizes.dim() == 1 else []
        falls = bool(sizes) and sizes == sorted(sizes, reverse=True)
        if not falls or data.dim() != 2 or sum(sizes) != len(data):
            raise RuntimeError(
                f"batch_sizes must never rise, and must add up to the rows of a matrix, but got "
                f"{batch_sizes.tolist()} for data of shape {list(data.shape)}"
            )
        return _stack(kind, data, sizes, *args, **kwargs)

    def either(*args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        """Recurrent layers over a dense or packed batch, with given weights."""
        second = args[1] if len(args) > 1 else None
        is_packed = isinstance(second, Tensor) and second.dtype == torch.int64
        return (packed if is_packed or "batch_sizes" in kwargs else dense)(*args, **kwargs)

    return either


for _name, _kind in ("lstm", LSTM), ("gru", GRU), ("rnn_tanh", TANH), ("rnn_relu", RELU):
    _whole, _step = _layers(_kind), _cell(_kind)
    _whole.__name__, _step.__name__ = _name, f"{_name}_cell"
    exported(autocast="parts")(_whole)
    exported(autocast="parts")(_step)

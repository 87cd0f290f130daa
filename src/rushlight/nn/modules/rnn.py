"""Recurrent layers and their single-step cells."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import rushlight as torch

from ..._C import Tensor
from ..._dispatch.decompositions import recurrent as _cells
from .. import functional as F
from .. import init
from .._packed_sequence import PackedSequence
from ..functional._recurrent import _run, _run_packed
from .linear import _unset
from .module import Module
from .utils import _changed_settings, _check_rank

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_KINDS = {"RNN_TANH": _cells.TANH, "RNN_RELU": _cells.RELU, "GRU": _cells.GRU, "LSTM": _cells.LSTM}
_GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def _reset_uniformly(module: Module) -> None:
    bound = 1 / math.sqrt(module.hidden_size) if module.hidden_size > 0 else 0
    for parameter in module.parameters():
        init.uniform_(parameter, -bound, bound)


def _mode_for(nonlinearity: str, error: type[Exception]) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise error(f"Unknown nonlinearity '{nonlinearity}'. Select from 'tanh' or 'relu'.")
    return f"RNN_{nonlinearity.upper()}"


class RNNBase(Module):
    """A stack of recurrent layers over (steps, batch, features), one sequence, or a packed batch.

    States are (layers * directions, batch, size), and start as zeros unless given. `dropout`
    applies between layers.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional, self.proj_size = dropout, bidirectional, proj_size
        self._check_settings()
        self.dropout = float(dropout)
        width, state_size = _GATES[mode] * hidden_size, proj_size or hidden_size
        suffixes = ("", "_reverse") if bidirectional else ("",)
        self._all_weights: list[list[str]] = []
        for layer, suffix in itertools.product(range(num_layers), suffixes):
            features = state_size * len(suffixes) if layer else input_size
            shapes: dict[str, tuple[int, ...]] = {
                "weight_ih": (width, features),
                "weight_hh": (width, state_size),
            }
            if bias:
                shapes |= {"bias_ih": (width,), "bias_hh": (width,)}
            if proj_size:
                shapes["weight_hr"] = (proj_size, hidden_size)
            self._all_weights.append(names := [f"{role}_l{layer}{suffix}" for role in shapes])
            for name, shape in zip(names, shapes.values(), strict=True):
                setattr(self, name, _unset(*shape, device=device, dtype=dtype))
        self._flat_weights_names = list(itertools.chain(*self._all_weights))
        self.reset_parameters()

    def _check_settings(self) -> None:
        if self.mode not in _KINDS:
            raise ValueError(f"Unrecognized RNN mode: {self.mode}")
        for name, kind in (
            ("input_size", int),
            ("hidden_size", int),
            ("bias", bool),
            ("batch_first", bool),
        ):
            if not isinstance(value := getattr(self, name), kind):
                raise TypeError(
                    f"{name} should be of type {kind.__name__}, got: {type(value).__name__}"
                )
        for name in ("input_size", "hidden_size", "num_layers"):
            if (value := getattr(self, name)) <= 0:
                raise ValueError(f"{name} must be greater than zero, got {value}")
        if isinstance(self.dropout, bool) or not 0 <= self.dropout <= 1:
            raise ValueError(f"dropout should be a number in range [0, 1], got {self.dropout}")
        if self.dropout and self.num_layers == 1:
            warnings.warn(
                "dropout applies between layers, and so expects num_layers greater than 1",
                stacklevel=4,
            )
        if not 0 <= self.proj_size < self.hidden_size:
            raise ValueError(f"proj_size must be from 0 to below hidden_size, got {self.proj_size}")
        if self.proj_size and self.mode != "LSTM":
            raise ValueError(f"proj_size is only supported for LSTM, and this layer is {self.mode}")

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly within one over the root of `hidden_size`."""
        _reset_uniformly(self)

    def flatten_parameters(self) -> None:
        """Nothing is needed: only cuDNN wants the weights in one block."""

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    @property
    def _flat_weights(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._flat_weights_names]

    @_flat_weights.setter
    def _flat_weights(self, weights: list[Tensor]) -> None:
        # Libraries that swap weights refresh PyTorch's copy of them. Here each call reads them.
        current = [getattr(self, name, None) for name in self._flat_weights_names]
        if list(map(id, weights)) != list(map(id, current)):
            raise NotImplementedError(
                "_flat_weights can only list the layer's current weights; assign them by name"
            )

    def __getstate__(self) -> dict[str, Any]:
        # PyTorch keeps this list as an attribute, and reads it when it loads a pickle.
        state = super().__getstate__()
        return state | {
            "_flat_weights": [self._parameters.get(name) for name in self._flat_weights_names]
        }

    def permute_hidden(self, hx: Any, permutation: Tensor | None) -> Any:
        """A state, or a tuple of them, with the batch reordered."""
        if permutation is None:
            return hx
        if isinstance(hx, Tensor):
            return hx.index_select(1, permutation)
        return tuple(state.index_select(1, permutation) for state in hx)

    def check_input(self, input: Tensor, batch_sizes: Tensor | None) -> None:
        """Raise unless this is a batch, or with `batch_sizes` packed data, that suits the layer."""
        if input.dim() != (rank := 3 if batch_sizes is None else 2):
            raise RuntimeError(f"input must have {rank} dimensions, got {input.dim()}")
        self._check_features(input)

    def get_expected_hidden_size(
        self, input: Tensor, batch_sizes: Tensor | None
    ) -> tuple[int, ...]:
        """The shape of the hidden state for a batched input, or packed data."""
        batch = input.size(0 if self.batch_first else 1) if batch_sizes is None else batch_sizes[0]
        return self._state_shapes(int(batch))[0]

    def check_hidden_size(
        self,
        hx: Tensor,
        expected_hidden_size: tuple[int, ...],
        msg: str = "Expected hidden size {}, got {}",
    ) -> None:
        """Raise `msg`, filled in with both shapes, if they differ."""
        if hx.shape != expected_hidden_size:
            raise RuntimeError(msg.format(expected_hidden_size, list(hx.shape)))

    def check_forward_args(self, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        """`check_input`, and that the states suit the input. For subclasses' own `forward`."""
        self.check_input(input, batch_sizes)
        self._initial_states(
            hidden, input, self.get_expected_hidden_size(input, batch_sizes)[1], True
        )

    def _state_shapes(self, batch: int) -> list[tuple[int, int, int]]:
        sizes = [self.proj_size or self.hidden_size] + [self.hidden_size] * (self.mode == "LSTM")
        return [(len(self._all_weights), batch, size) for size in sizes]

    def _initial_states(self, hx: Any, data: Tensor, batch: int, is_batched: bool) -> list[Tensor]:
        shapes = self._state_shapes(batch)
        if hx is None:
            return [data.new_zeros(shape) for shape in shapes]
        given = list(hx) if self.mode == "LSTM" else [hx]
        expected = shapes if is_batched else [shape[::2] for shape in shapes]
        if (found := [tuple(state.shape) for state in given]) != expected:
            raise RuntimeError(f"{self.mode}: Expected hidden size {expected}, got {found}")
        return given if is_batched else [state.unsqueeze(1) for state in given]

    def _run_layers(
        self, data: Tensor, states: list[Tensor], batch_sizes: list[int] | None
    ) -> tuple[Tensor, list[Tensor]]:
        """The last layer's output and all final states. No `states` means zeros."""
        kind, directions = _KINDS[self.mode], 2 if self.bidirectional else 1
        is_single = len(self._all_weights) == 1
        outputs, ends = [], []
        for index, names in enumerate(self._all_weights):
            weights = [getattr(self, name) for name in names]
            if not self.bias:
                weights[2:2] = None, None
            own: list[Any] = [None, None]
            own[: len(states)] = states if is_single else [x[index : index + 1] for x in states]
            reverse = index % directions == 1
            if batch_sizes is None:
                output, *end = _run(kind, reverse, data, *own, *weights)
            else:
                output, *end = _run_packed(kind, reverse, batch_sizes, data, own, weights)
            if is_single:
                return output, end if kind == _cells.LSTM else end[:1]
            outputs.append(output)
            ends.append(end if kind == _cells.LSTM else end[:1])
            if len(outputs) == directions:
                data, outputs = torch.cat(outputs, -1) if self.bidirectional else output, []
                if self.dropout and index + 1 < len(self._all_weights):
                    data = F.dropout(data, self.dropout, self.training)
        return data, [torch.cat(parts) for parts in zip(*ends, strict=True)]

    def _check_features(self, data: Tensor) -> None:
        if data.size(-1) != self.input_size:
            raise RuntimeError(
                f"input.size(-1) must be equal to input_size. Expected {self.input_size}, got "
                f"{data.size(-1)}"
            )
        if data.dtype != self.weight_ih_l0.dtype:
            raise ValueError(
                f"input must have the type {self.weight_ih_l0.dtype}, got type {data.dtype}"
            )

    def _forward_packed(self, input: PackedSequence, hx: Any) -> tuple[Any, list[Tensor]]:
        data, batch_sizes, order, inverse = input
        self.check_input(data, batch_sizes)
        sizes = batch_sizes.tolist()
        states = self._initial_states(hx, data, sizes[0], True)
        data, states = self._run_layers(data, self.permute_hidden(states, order), sizes)
        return PackedSequence(data, batch_sizes, order, inverse), self.permute_hidden(
            states, inverse
        )

    def _forward_dense(self, input: Tensor, hx: Any) -> tuple[Tensor, list[Tensor]]:
        _check_rank(input, 2, 3)
        self._check_features(input)
        is_batched = input.dim() == 3
        if not is_batched:
            input = input.unsqueeze(1)
        elif self.batch_first:
            input = input.transpose(0, 1)
        states = [] if hx is None else self._initial_states(hx, input, input.size(1), is_batched)
        output, states = self._run_layers(input, states, None)
        if not is_batched:
            return output.squeeze(1), [state.squeeze(1) for state in states]
        return output.transpose(0, 1) if self.batch_first else output, states

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        run = self._forward_packed if isinstance(input, PackedSequence) else self._forward_dense
        output, states = run(input, hx)
        return output, tuple(states) if self.mode == "LSTM" else states[0]

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}" + _changed_settings(
            self,
            proj_size=0,
            num_layers=1,
            bias=True,
            batch_first=False,
            dropout=0,
            bidirectional=False,
        )


class RNN(RNNBase):
    """Elman layers: `h = nonlinearity(W_ih x + b_ih + W_hh h + b_hh)`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        mode = _mode_for(nonlinearity, ValueError)
        settings = (bias, batch_first, dropout, bidirectional, proj_size, device, dtype)
        super().__init__(mode, input_size, hidden_size, num_layers, *settings)
        self.nonlinearity = nonlinearity


class _GatedLayers(RNNBase):
    _mode: ClassVar[str]

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        settings = (bias, batch_first, dropout, bidirectional, proj_size, device, dtype)
        super().__init__(self._mode, input_size, hidden_size, num_layers, *settings)


class LSTM(_GatedLayers):
    """Long short-term memory layers. The state is a pair, hidden and cell.

    Weights stack the input, forget, candidate and output gates. With `proj_size`, the hidden state
    is projected to that size at each step.
    """

    _mode = "LSTM"

    def get_expected_cell_size(self, input: Tensor, batch_sizes: Tensor | None) -> tuple[int, ...]:
        """The shape of the cell state for a batched input, or packed data."""
        return (*self.get_expected_hidden_size(input, batch_sizes)[:2], self.hidden_size)


class GRU(_GatedLayers):
    """Gated recurrent layers. Weights stack the reset, update and candidate gates."""

    _mode = "GRU"


class RNNCellBase(Module):
    """One step of one recurrent layer, on (batch, features) or (features)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        width = num_chunks * hidden_size
        self.weight_ih = _unset(width, input_size, device=device, dtype=dtype)
        self.weight_hh = _unset(width, hidden_size, device=device, dtype=dtype)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(
                name, _unset(width, device=device, dtype=dtype) if bias else None
            )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly within one over the root of `hidden_size`."""
        _reset_uniformly(self)

    def _step(self, kind: int, input: Tensor, hidden: Any, cell: Any) -> tuple[Any, ...]:
        if input.dim() == 2 and (hidden is None or hidden.dim() == 2):
            return _run(
                kind,
                False,
                input,
                hidden,
                cell,
                self.weight_ih,
                self.weight_hh,
                self.bias_ih,
                self.bias_hh,
            )[1:]
        for tensor in (input, hidden, cell):
            if tensor is not None:
                _check_rank(tensor, 1, 2)
        if hidden is not None and hidden.dim() != input.dim():
            raise RuntimeError(
                f"a hidden state of shape {list(hidden.shape)} does not suit an input of "
                f"{list(input.shape)}"
            )
        states = [None if x is None else x.unsqueeze(0) for x in (hidden, cell)]
        ends = self._step(kind, input.unsqueeze(0), *states)
        return tuple(None if x is None else x.squeeze(0) for x in ends)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}{_changed_settings(self, bias=True)}"


class RNNCell(RNNCellBase):
    """One step of an `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(_KINDS[_mode_for(self.nonlinearity, RuntimeError)], input, hx, None)[0]

    def extra_repr(self) -> str:
        return super().extra_repr() + _changed_settings(self, nonlinearity="tanh")


class LSTMCell(RNNCellBase):
    """One step of an `LSTM`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: Sequence[Tensor] | None = None) -> tuple[Tensor, ...]:
        hidden, cell = (None, None) if hx is None else hx
        return self._step(_cells.LSTM, input, hidden, cell)


class GRUCell(RNNCellBase):
    """One step of a `GRU`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(_cells.GRU, input, hx, None)[0]

"""Products with a Jacobian, and whole Jacobians, from a recorded graph.

Inputs are tensors or gradient edges. None stands for zeros, throughout. Plain loops stand where
comprehensions or `zip(strict=True)` might, as each of those costs more than a small operation.
"""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .function import _thread_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    Vectors = Sequence[Tensor | None]

_LARGEST_IDENTITY = 512


def _pull_back(
    outputs: Vectors, inputs: Sequence[Any], weights: Vectors, create: bool, retain: bool = True
) -> Vectors:
    """The product of `weights` and the Jacobian, for each input."""
    roots, seeds = [], []
    for index, output in enumerate(outputs):
        weight = weights[index]
        if output is not None and weight is not None and output.requires_grad:
            roots.append(output)
            seeds.append(weight)
    if not roots or not inputs:
        return (None,) * len(inputs)
    return _C._run_engine(roots, seeds, inputs, retain or create, create, False)


class _Transposed:
    """The Jacobian as a map of tangents. A pull-back is linear in its weights, so its derivative
    with respect to them is the transpose."""

    def __init__(self, outputs: Sequence[Tensor], inputs: Sequence[Any]) -> None:
        self._weight_edges = []
        leaves = []
        weights: list[Tensor | None] = []
        previous, _thread_state.transposes = _thread_state.transposes, True
        try:
            with _C.enable_grad():
                for output in outputs:
                    if not output.requires_grad:
                        weights.append(None)
                        continue
                    leaves.append(_C.ones_like(output, requires_grad=True))
                    self._weight_edges.append(_C._gradient_edge(leaves[-1]))
                    # A copy, since a weight may come through unchanged and must have a history.
                    weights.append(leaves[-1].clone())
                self.gradients = _pull_back(outputs, inputs, weights, True)
        finally:
            _thread_state.transposes = previous
        self._weights = weights
        # The edges are enough, and results must not seem to depend on a live leaf.
        for leaf in leaves:
            leaf.requires_grad_(False)

    def push_forward(self, tangents: Vectors, create: bool) -> Vectors:
        """The product of the Jacobian and `tangents`, for each output."""
        products = _pull_back(self.gradients, self._weight_edges, tangents, create)
        if len(products) == len(self._weights):
            return products
        remaining = iter(products)
        return [None if weight is None else next(remaining) for weight in self._weights]


def _or_zeros(vectors: Vectors, like: Sequence[Tensor]) -> list[Tensor]:
    """`vectors`, with zeros like the corresponding tensor for each None."""
    filled = []
    for index, vector in enumerate(vectors):
        filled.append(_C.zeros_like(like[index]) if vector is None else vector)
    return filled


def _basis(like: Tensor) -> Iterable[Tensor]:
    """The tensors of this shape and dtype that have a single one."""
    count = like.numel()
    if count > _LARGEST_IDENTITY:
        return (_unit(like, index) for index in range(count))
    identity = _C.eye(count, dtype=like.dtype, device=like.device)
    return (identity if like.ndim == 1 else identity.view(count, *like.shape)).unbind()


def _unit(like: Tensor, index: int) -> Tensor:
    unit = _C.zeros(like.numel(), dtype=like.dtype, device=like.device)
    unit[index] = 1
    return unit.view(like.shape)


def _rows(
    output: Tensor, inputs: Sequence[Any], create: bool, start: int, stop: int
) -> Sequence[Tensor | None]:
    """Those rows of the Jacobian, for each input."""
    seeds = _C.zeros(stop - start, output.numel(), dtype=output.dtype, device=output.device)
    seeds.diagonal(start).fill_(1)
    batch = seeds.view(stop - start, *output.shape)
    return _C._run_engine(output, batch, inputs, True, create, False, stop - start)


def _rows_in_turn(output: Tensor, inputs: Sequence[Any], create: bool) -> list[Vectors]:
    return [_C._run_engine(output, seed, inputs, True, create, False) for seed in _basis(output)]


def _joined(parts: list[Tensor | None], join: Callable[[list[Tensor]], Tensor]) -> Tensor | None:
    present = [part for part in parts if part is not None]
    if len(present) < len(parts) and present:
        present = _or_zeros(parts, present[:1] * len(parts))
    return join(present) if present else None


def _jacobian_by_rows(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], create: bool, chunk_size: int | None
) -> list[list[Tensor | None]]:
    """For each output, a block for each input. A pass takes `chunk_size` rows, or all of them."""
    blocks: list[list[Tensor | None]] = []
    for output in outputs:
        count, passes, join = output.numel(), [], _C.cat
        if output.requires_grad and (chunk_size == 1 or count == 1):
            passes, join = _rows_in_turn(output, inputs, create), _C.stack
        elif output.requires_grad:
            step = chunk_size or count or 1
            for start in range(0, count, step):
                passes.append(_rows(output, inputs, create, start, min(start + step, count)))
        own = []
        for index, x in enumerate(inputs):
            block = _joined([results[index] for results in passes], join)
            own.append(None if block is None else block.view(output.shape + x.shape))
        blocks.append(own)
    return blocks


def _zero_block(output: Tensor, input: Tensor) -> Tensor:
    """The derivative of an output that does not depend on the input."""
    return _C.zeros(output.shape + input.shape, dtype=input.dtype, device=input.device)

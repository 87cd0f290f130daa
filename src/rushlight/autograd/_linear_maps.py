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
    from collections.abc import Iterable, Sequence
    from typing import Any

    Vectors = Sequence[Tensor | None]

_LARGEST_IDENTITY = 512


def pull_back(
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


class Transposed:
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
                self.gradients = pull_back(outputs, inputs, weights, True)
        finally:
            _thread_state.transposes = previous
        self._weights = weights
        # The edges are enough, and results must not seem to depend on a live leaf.
        for leaf in leaves:
            leaf.requires_grad_(False)

    def push_forward(self, tangents: Vectors, create: bool) -> Vectors:
        """The product of the Jacobian and `tangents`, for each output."""
        products = pull_back(self.gradients, self._weight_edges, tangents, create)
        if len(products) == len(self._weights):
            return products
        remaining = iter(products)
        return [None if weight is None else next(remaining) for weight in self._weights]


def or_zeros(vectors: Vectors, like: Sequence[Tensor]) -> list[Tensor]:
    """`vectors`, with zeros like the corresponding tensor for each None."""
    filled = []
    for index, vector in enumerate(vectors):
        filled.append(_C.zeros_like(like[index]) if vector is None else vector)
    return filled


def basis(like: Tensor) -> Iterable[Tensor]:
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


def _block(passes: list[Vectors], index: int, dim: int, along: Tensor) -> Tensor | None:
    """Result `index` of a pass for each element of `along`, stacked at `dim`, 0 or -1."""
    parts = []
    for results in passes:
        if (part := results[index]) is not None:
            parts.append(part)
    if not parts:
        return None
    if len(parts) < len(passes):
        parts = or_zeros([results[index] for results in passes], parts[:1] * len(passes))
    block = _C.stack(parts, dim)
    if along.ndim == 1:
        return block
    return block.unflatten(dim, along.shape) if along.ndim else block.squeeze(dim)


def jacobian_by_rows(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], edges: Sequence[Any], create: bool
) -> list[list[Tensor | None]]:
    """For each output, a block for each input. It takes a pass for each element of the outputs."""
    blocks = []
    for output in outputs:
        rows: list[Vectors] = []
        if output.requires_grad:
            for seed in basis(output):
                rows.append(_C._run_engine(output, seed, edges, True, create, False))
        own = []
        for index in range(len(inputs)):
            own.append(_block(rows, index, 0, output))
        blocks.append(own)
    return blocks


def jacobian_by_columns(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], edges: Sequence[Any], create: bool
) -> list[list[Tensor | None]]:
    """The same, with a pass for each element of the inputs. It needs second derivatives."""
    transposed = Transposed(outputs, edges)
    blocks: list[list[Tensor | None]] = [[] for _ in outputs]
    for position, input in enumerate(inputs):
        tangents: list[Tensor | None] = [None] * len(inputs)
        columns = []
        for unit in basis(input):
            tangents[position] = unit
            columns.append(transposed.push_forward(tangents, create))
        for index, own in enumerate(blocks):
            own.append(_block(columns, index, -1, input))
    return blocks


def zero_block(output: Tensor, input: Tensor) -> Tensor:
    """The derivative of an output that does not depend on the input."""
    return _C.zeros(output.shape + input.shape, dtype=input.dtype, device=input.device)

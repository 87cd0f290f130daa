"""Products with a Jacobian, and whole Jacobians, from a recorded graph.

Inputs are tensors or gradient edges. None stands for zeros, throughout.
"""

from __future__ import annotations

import rushlight as torch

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
    used = [
        (output, weight)
        for output, weight in zip(outputs, weights, strict=True)
        if output is not None and weight is not None and output.requires_grad
    ]
    if not used or not inputs:
        return (None,) * len(inputs)
    roots, seeds = zip(*used, strict=True)
    return _C._run_engine(roots, seeds, inputs, retain or create, create, False)


class Transposed:
    """The Jacobian as a map of tangents. A pull-back is linear in its weights, so its derivative
    with respect to them is the transpose."""

    def __init__(self, outputs: Sequence[Tensor], inputs: Sequence[Any]) -> None:
        leaves = [_C.ones_like(y, requires_grad=y.requires_grad) for y in outputs]
        self._followed = [leaf.requires_grad for leaf in leaves]
        self._weights = [_C._gradient_edge(leaf) for leaf in leaves if leaf.requires_grad]
        previous, _thread_state.transposes = _thread_state.transposes, True
        try:
            with _C.enable_grad():
                # Copies, since a weight may come through unchanged and must still have a history.
                self.gradients = pull_back(outputs, inputs, [leaf.clone() for leaf in leaves], True)
        finally:
            _thread_state.transposes = previous
        # The edges are enough, and results must not seem to depend on a live leaf.
        for leaf in leaves:
            leaf.requires_grad_(False)

    def push_forward(self, tangents: Vectors, create: bool) -> Vectors:
        """The product of the Jacobian and `tangents`, for each output."""
        results = iter(pull_back(self.gradients, self._weights, tangents, create))
        return [next(results) if followed else None for followed in self._followed]


def _or_zero(vector: Tensor | None, like: Tensor) -> Tensor:
    return _C.zeros_like(like) if vector is None else vector


def or_zeros(vectors: Vectors, like: Iterable[Tensor]) -> list[Tensor]:
    return list(map(_or_zero, vectors, like))


def basis(like: Tensor) -> Iterable[Tensor]:
    """The tensors of this shape and dtype that have a single one."""
    count = like.numel()
    if count > _LARGEST_IDENTITY:
        return (_unit(like, index) for index in range(count))
    identity = torch.eye(count, dtype=like.dtype, device=like.device)
    return (identity if like.ndim == 1 else identity.view(count, *like.shape)).unbind()


def _unit(like: Tensor, index: int) -> Tensor:
    unit = _C.zeros(like.numel(), dtype=like.dtype, device=like.device)
    unit[index] = 1
    return unit.view(like.shape)


def _block(parts: Vectors, dim: int, output: Tensor, input: Tensor) -> Tensor | None:
    found = [part for part in parts if part is not None]
    if not found:
        return None
    if len(found) < len(parts):
        found = or_zeros(parts, [found[0]] * len(parts))
    return torch.stack(found, dim).reshape(output.shape + input.shape)


def jacobian_by_rows(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], edges: Sequence[Any], create: bool
) -> list[list[Tensor | None]]:
    """For each output, a block for each input. It takes a pass for each element of the outputs."""
    blocks = []
    run = _C._run_engine
    for output in outputs:
        seeds = basis(output) if output.requires_grad else ()
        rows = [run(output, seed, edges, True, create, False) for seed in seeds]
        parts = zip(*rows, strict=True) if rows else [()] * len(inputs)
        blocks.append([_block(part, 0, output, x) for part, x in zip(parts, inputs, strict=True)])
    return blocks


def jacobian_by_columns(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], edges: Sequence[Any], create: bool
) -> list[list[Tensor | None]]:
    """The same, with a pass for each element of the inputs. It needs second derivatives."""
    transposed = Transposed(outputs, edges)
    blocks: list[list[Tensor | None]] = [[] for _ in outputs]
    for index, input in enumerate(inputs):
        before, after = [None] * index, [None] * (len(inputs) - index - 1)
        columns = [transposed.push_forward([*before, e, *after], create) for e in basis(input)]
        for position, output in enumerate(outputs):
            blocks[position].append(_block([c[position] for c in columns], -1, output, input))
    return blocks


def zero_block(output: Tensor, input: Tensor) -> Tensor:
    return _C.zeros(output.shape + input.shape, dtype=input.dtype, device=input.device)

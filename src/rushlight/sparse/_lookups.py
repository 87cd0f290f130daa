"""The sparse gradients of look-ups, which their native nodes ask for."""

from __future__ import annotations

import rushlight as torch

from .._C import Tensor
from ._entries import add_into, assemble, is_transformed
from ._patterns import Coordinates


def _gradient(pattern: Coordinates, values: Tensor) -> Tensor:
    if is_transformed():
        # Each row of a Jacobian, or a gradient with a tangent, is dense.
        zeros = values.new_zeros(*pattern.shape, *values.shape[1:])
        return add_into(zeros, pattern, values)
    return assemble(pattern, values)


def embedding_gradient(grad: Tensor, indices: Tensor, padding_idx: int, *shape: int) -> Tensor:
    rows, values = indices.flatten().long(), grad.reshape(indices.numel(), grad.size(-1))
    if padding_idx >= 0:
        is_kept = rows != padding_idx
        rows, values = rows[is_kept], values[is_kept]
    return _gradient(Coordinates(rows[None], shape[:1]), values)


def gather_gradient(grad: Tensor, index: Tensor, dim: int, *shape: int) -> Tensor:
    # Each element of `index` reads at its own place, but for the position along `dim`.
    places = torch.ones(index.shape or (1,), dtype=torch.bool).nonzero().t().contiguous()
    if index.numel() == 0:
        places = places.new_zeros(len(shape) or 1, 0)
    places[dim] = index.flatten()
    return _gradient(Coordinates(places[: len(shape)], shape), grad.flatten())

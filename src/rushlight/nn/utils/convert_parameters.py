"""Parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

import rushlight as torch

from ..._C import Tensor


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The parameters' elements end to end."""
    return torch.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Point the parameters at consecutive pieces of `vec`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"vector_to_parameters expected a Tensor, but got {type(vec).__name__}")
    targets = list(parameters)
    sizes = [parameter.numel() for parameter in targets]
    if len(vec) < sum(sizes):
        raise RuntimeError(f"vector_to_parameters needs {sum(sizes)} elements, but got {len(vec)}")
    for parameter, piece in zip(targets, vec.detach()[: sum(sizes)].split(sizes), strict=True):
        parameter.data = piece.view_as(parameter)

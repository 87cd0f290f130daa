"""Distances and densities."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor


def euclidean_distances(x1: Tensor, x2: Tensor) -> Tensor:
    return _C.linalg_vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), 2, -1)


def small_dirichlet_log_prob(value: Tensor, concentration: Tensor) -> Tensor:
    """That of independent gamma draws, given that they sum to their mean of one. It takes any."""
    total, remainders = concentration.sum(-1, True), _C._gamma_remainder(concentration, 0)
    gammas = _C._gamma_log_prob(value, concentration, total, remainders).sum(-1)
    return _C._dirichlet_log_prob(gammas, total.squeeze(-1), value.sum(-1))


def count_in_bins(input: Tensor, bins: int, low: float, high: float) -> Tensor:
    values = input.detach().reshape(-1)
    least, most = values.new_tensor([low, high])
    places = ((values - least) * bins / (most - least)).long().clamp(0, bins - 1)
    is_inside = ((values >= least) & (values <= most)).long()
    return places.new_zeros(bins).scatter_add(0, places, is_inside)

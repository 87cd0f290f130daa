"""Smooth maps from free numbers to orthonormal columns.

Every matrix here is tall or square, n by k. A map reads only the lower triangle, and takes the
first k columns of minus the identity to those of the identity. Checkpoints depend on both facts.
"""

from __future__ import annotations

from collections.abc import Callable

import rushlight as torch

from ..._C import Tensor
from ..functional import pad


def leading_identity(like: Tensor) -> Tensor:
    """The first columns of the identity, in the shape of `like`."""
    return torch.eye(*like.shape[-2:], dtype=like.dtype, device=like.device).expand_as(like)


def _generator(free: Tensor) -> Tensor:
    """An n by n skew-Hermitian matrix: a velocity of rotation."""
    size, given = free.shape[-2:]
    triangle = pad(free, (0, size - given)).tril()
    return triangle - triangle.mH


def _by_exponential(free: Tensor) -> Tensor:
    return _generator(free).matrix_exp().narrow(-1, 0, free.size(-1))


def _by_cayley_transform(free: Tensor) -> Tensor:
    # (2I - A)^-1 (2I + A) is 4 (2I - A)^-1 - I, of which only k columns are solved for.
    generator, wanted = _generator(free), leading_identity(free)
    return torch.linalg.solve(2 * leading_identity(generator) - generator, 4 * wanted) - wanted


def _by_reflections(free: Tensor) -> Tensor:
    # Column j is the normal of a mirror, with an implied 1 on the diagonal. The entry that is
    # stored there says only whether the j-th result is negated, so weight decay does it no harm.
    tails = free.tril(-1)
    product = torch.linalg.householder_product(tails, 2 / ((tails * tails).sum(-2) + 1))
    return torch.where(free.diagonal(0, -2, -1).unsqueeze(-2) < 0, -product, product)


MAPS: dict[str, Callable[[Tensor], Tensor]] = {
    "matrix_exp": _by_exponential,
    "cayley": _by_cayley_transform,
    "householder": _by_reflections,
}


def reflections_for(columns: Tensor) -> Tensor:
    """What the "householder" map takes to the orthonormalised `columns`."""
    packed, strengths = torch.geqrf(columns)
    # geqrf skips a reflection that is not needed. The map makes it, which negates that column.
    is_negated = (packed.diagonal(0, -2, -1) < 0) != (strengths == 0)
    return packed.diagonal_scatter(1 - 2 * is_negated.to(packed.dtype), 0, -2, -1)


def frame_for(columns: Tensor) -> Tensor:
    """An n by n unitary matrix that starts with the orthonormalised `columns`, then is random."""
    *batch, size, given = columns.shape
    if given < size:
        rest = torch.randn(*batch, size, size - given, dtype=columns.dtype, device=columns.device)
        columns = torch.cat([columns, rest], -1)
    frame, triangle = torch.linalg.qr(columns)
    # Gram and Schmidt's choice of signs, under which orthonormal columns stay as they are.
    pivots = triangle.diagonal(0, -2, -1).unsqueeze(-2)
    return frame * torch.where(pivots == 0, 1, pivots.sgn())

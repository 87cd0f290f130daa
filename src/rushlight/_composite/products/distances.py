"""Distances between all pairs of points."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from .._define import composite
from ..arrangement.shapes import broadcast_shapes

# For each mode, the most points for which Euclidean distances still come from differences.
_MOST_POINTS_WITHOUT_PRODUCT = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": -1,
    "donot_use_mm_for_euclid_dist": float("inf"),
}
_DIFFERENCES_AT_A_TIME = 1 << 18


def pair_distances(x1: Tensor, x2: Tensor, p: float) -> Tensor:
    """`cdist` from all of the differences at once."""
    return _C.linalg_vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p if x1.size(-1) else 1, -1)


def rows_at_a_time(differences_per_row: int) -> int:
    """How many rows to give `pair_distances`, for their differences to stay in the cache."""
    return max(1, _DIFFERENCES_AT_A_TIME // max(1, differences_per_row))


def check_room(like: Tensor, shape: tuple[int, ...]) -> None:
    """Raise if a result is too large to allocate, before its pieces fill the memory one by one."""
    like.new_empty(shape)


def _euclidean_by_product(x1: Tensor, x2: Tensor) -> Tensor:
    squares = (x1 * x1).sum(-1, keepdim=True) + (x2 * x2).sum(-1).unsqueeze(-2) - 2 * x1 @ x2.mT
    if not squares.requires_grad:
        return squares.clamp_(min=0).sqrt_()
    # The root's slope is infinite at zero, where the distance's gradient is taken to be zero.
    coincide = squares <= 0
    return squares.masked_fill(coincide, 1).sqrt().masked_fill(coincide, 0)


@composite(method=False)
def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """The `p`-norm of the difference between each row of `x1` and each row of `x2`.

    By default, Euclidean distances among more than 25 rows come from a matrix product, which is
    faster but less accurate for close points.
    """
    if compute_mode not in _MOST_POINTS_WITHOUT_PRODUCT:
        raise ValueError(f"cdist: {compute_mode!r} is not a valid value for compute_mode")
    if x1.dim() < 2 or x2.dim() < 2 or x1.size(-1) != x2.size(-1):
        raise RuntimeError(
            "cdist: expected matrices with the same number of columns, but got shapes "
            f"{list(x1.shape)} and {list(x2.shape)}"
        )
    if not x1.is_floating_point() or x1.dtype != x2.dtype:
        raise RuntimeError(f"cdist: expected one floating dtype, but got {x1.dtype} and {x2.dtype}")
    if not p >= 0:
        raise RuntimeError(f"cdist: p must not be negative, but is {p}")
    if p == 2 and max(x1.size(-2), x2.size(-2)) > _MOST_POINTS_WITHOUT_PRODUCT[compute_mode]:
        return _euclidean_by_product(x1, x2)
    if x1.numel() * x2.numel() <= _DIFFERENCES_AT_A_TIME:
        return pair_distances(x1, x2, p)
    batch = broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
    check_room(x1, (*batch, x1.size(-2), x2.size(-2)))
    rows = rows_at_a_time(batch.numel() * x2.shape[-2:].numel())
    pieces = [pair_distances(piece, x2, p) for piece in x1.split(rows, -2)]
    return pieces[0] if len(pieces) == 1 else _C.cat(pieces, -2)

"""Distances between all pairs of points."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.constants import NAMED
from ..._core.define import composite
from ..._core.derivatives import may_be_differentiated
from ..._core.queries import finfo
from ..shaping.shapes import broadcast_shapes

_BY_PRODUCT, _BY_EITHER = "use_mm_for_euclid_dist", "use_mm_for_euclid_dist_if_necessary"
_MODES = (_BY_EITHER, _BY_PRODUCT, "donot_use_mm_for_euclid_dist")
_WIDE = (NAMED["float32"], NAMED["float64"])
_DIFFERENCES_AT_A_TIME = 1 << 18
# With this many coordinates and this many points on each side, a product beats the differences.
_MANY = 256


def lengths(differences: Tensor, p: float) -> Tensor:
    """The `p`-norms along the last dimension. Whether NaN differs is unknown, even for `p=0`."""
    if p == 0:
        return differences.abs().ceil().clamp(max=1).sum(-1)
    return _C.linalg_vector_norm(differences, p if differences.size(-1) else 1, -1)


def pair_distances(x1: Tensor, x2: Tensor, p: float) -> Tensor:
    """`cdist` in one piece."""
    if p != 2:
        return lengths(x1.unsqueeze(-2) - x2.unsqueeze(-3), p)
    if x1.dtype not in _WIDE:
        return pair_distances(x1.float(), x2.float(), p).to(x1.dtype)
    return _C._euclidean_distances(x1, x2)


def rows_at_a_time(differences_per_row: int) -> int:
    """How many rows to give `pair_distances`, for their differences to stay in the cache."""
    return max(1, _DIFFERENCES_AT_A_TIME // max(1, differences_per_row))


def check_room(like: Tensor, shape: tuple[int, ...]) -> None:
    """Raise if a result is too large to allocate, before its pieces fill the memory one by one."""
    like.new_empty(shape)


def _euclidean_by_product(x1: Tensor, x2: Tensor) -> Tensor:
    squares = (x1 * x1).sum(-1, keepdim=True) + (x2 * x2).sum(-1).unsqueeze(-2) - 2 * x1 @ x2.mT
    if not may_be_differentiated(squares):
        return squares.clamp_(min=0).sqrt_()
    # The root's slope is infinite at zero, where the distance's gradient is taken to be zero.
    coincide = squares <= 0
    return squares.masked_fill(coincide, 1).sqrt().masked_fill(coincide, 0)


def _euclidean_by_checked_product(x1: Tensor, x2: Tensor) -> Tensor:
    """From a product, except for the pairs that it would lose more than four bits of."""
    center = x2.detach().mean(-2, True)
    own, others = x1 - center, x2 - center
    sizes = own.square().sum(-1, True) + others.square().sum(-1).unsqueeze(-2)
    squares = sizes.sub(own @ others.mT, alpha=2)
    plain, limits = sizes.detach(), finfo(x1.dtype)
    is_close = squares.detach() * 16 <= plain + limits.tiny**0.5
    # The differences of the close pairs may take as much memory as the operands and the result.
    room = (x1.numel() + x2.numel() + is_close.numel()) // x1.size(-1)
    if not plain.max() < limits.max / 16 or is_close.sum() > room:
        return _C._euclidean_distances(x1, x2)
    *samples, rows, columns = pairs = is_close.nonzero().unbind(1)
    x1, x2 = (x.expand(*squares.shape[:-2], -1, -1) for x in (x1, x2))
    close = lengths(x1[(*samples, rows)] - x2[(*samples, columns)], 2)
    return squares.masked_fill_(is_close, 1).sqrt().index_put(pairs, close)


@composite(method=False, autocast="float32")
def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """The `p`-norm of the difference between each row of `x1` and each row of `x2`.

    Distances are accurate for close points too, unless `compute_mode="use_mm_for_euclid_dist"`
    takes them all from a matrix product.
    """
    if compute_mode not in _MODES:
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
    if p == 2 and compute_mode == _BY_PRODUCT:
        return _euclidean_by_product(x1, x2)
    if (
        x1.size(-1) >= _MANY
        and min(x1.size(-2), x2.size(-2), x1.numel(), x2.numel()) >= _MANY
        and (p, compute_mode) == (2, _BY_EITHER)
        and x1.dtype in _WIDE
        and not x1.is_meta
    ):
        return _euclidean_by_checked_product(x1, x2)
    if p == 2 or x1.is_meta or x1.numel() * x2.numel() <= _DIFFERENCES_AT_A_TIME:
        return pair_distances(x1, x2, p)
    batch = broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
    check_room(x1, (*batch, x1.size(-2), x2.size(-2)))
    rows = rows_at_a_time(batch.numel() * x2.shape[-2:].numel())
    pieces = [pair_distances(piece, x2, p) for piece in x1.split(rows, -2)]
    return pieces[0] if len(pieces) == 1 else _C.cat(pieces, -2)

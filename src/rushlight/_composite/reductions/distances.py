"""Distances and angles between vectors."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.define import composite
from .._shared import raised_to, widened
from .pair_distances import check_room, lengths, pair_distances, rows_at_a_time

# Up to this many differences, it is quickest to gather both rows of each pair.
_MOST_GATHERED = 1 << 14


@composite(method=False)
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` along the last dimension."""
    return (x1 - x2 + eps).norm(p, -1, keepdim)


@composite(method=False)
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm distance of each row from every later one."""
    if input.dim() != 2 or not input.is_floating_point() or p < 0:
        raise RuntimeError(
            "pdist takes a floating-point matrix and a non-negative p, got "
            f"{input.dtype} {list(input.shape)} and {p}"
        )
    count = len(input)
    if input.is_meta or 0 < count * input.numel() <= _MOST_GATHERED:
        first, second = _C._triangle_indices(count, count, 1, True, device=input.device)
        differences = input.index_select(0, first) - input.index_select(0, second)
        return lengths(differences, p)
    check_room(input, (count * (count - 1) // 2,))
    rows, pieces = rows_at_a_time(count * max(input.size(1), 1)), []
    for top in range(0, max(count, 1), rows):
        block = pair_distances(input[top : top + rows], input[top + 1 :], p)
        first, second = _C._triangle_indices(
            len(block), block.size(1), 0, True, device=input.device
        )
        pieces.append(block[first, second])
    return _C.cat(pieces)


@composite(method=False)
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle along `dim`, with each norm taken as at least `eps`."""
    dtype = _C.promote_types(x1.dtype, x2.dtype)
    if not dtype.is_floating_point or eps < 0:
        raise RuntimeError(
            f"cosine_similarity needs a floating dtype and eps >= 0, got {dtype} and {eps}"
        )

    def direction(x: Tensor) -> Tensor:
        return x / raised_to(x.norm(2, dim, True), eps)

    # A norm can be too large for half precision.
    first, second = widened(x1.to(dtype)), widened(x2.to(dtype))
    first, second = map(direction, _C._broadcast_tensors((first, second)))
    return (first * second).sum(dim).to(dtype)

"""Matrix norms and condition numbers."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

import rushlight as torch

from .._C import Tensor, linalg_inv_ex, linalg_vector_norm
from .._core.define import submodule_composite
from ._spectral import svdvals
from ._support import check_matrices

Order = float | str

_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, inf, -inf)


def _check_order(name: str, order: Order) -> None:
    if order not in _MATRIX_ORDERS:
        raise RuntimeError(f"{name}: Order {order!r} not supported; use one of {_MATRIX_ORDERS}")


def _matrix_dims(dim: int | Sequence[int], ndim: int) -> list[int]:
    if isinstance(dim, int) or len(dim) != 2:
        raise RuntimeError(f"linalg.matrix_norm: dim must be a 2-tuple, but got {dim}")
    row, column = dim
    if not (-ndim <= row < ndim and -ndim <= column < ndim):
        raise IndexError(f"linalg.matrix_norm: dim {dim} is out of range for {ndim} dimensions")
    if row % ndim == column % ndim:
        raise RuntimeError(f"linalg.matrix_norm: dims must be different, but got {dim}")
    return [row % ndim, column % ndim]


def _widened(A: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype.is_complex != A.is_complex() or torch.promote_types(A.dtype, dtype) != dtype:
        raise RuntimeError(f"linalg.matrix_norm: {A.dtype} does not widen to the dtype {dtype}")
    return A.to(dtype)


@submodule_composite(out="exact")
def matrix_norm(
    input: Tensor,
    ord: Order = "fro",
    dim: int | Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """A norm of the matrices over `dim`.

    "fro" is the root of the sum of squares, and "nuc" the sum of the singular values. 1, inf and
    2 are the largest column sum, row sum and singular value; their negatives are the smallest.
    """
    check_matrices("linalg.matrix_norm", input, half=ord not in ("nuc", 2, -2))
    _check_order("linalg.matrix_norm", ord)
    dims = _matrix_dims(dim, input.dim())
    if ord == "fro":
        return linalg_vector_norm(input, 2, dims, keepdim, dtype=dtype)
    matrices = (input if dtype is None else _widened(input, dtype)).movedim(dims, (-2, -1))
    if ord in ("nuc", 2, -2):
        values = svdvals(matrices)
    else:
        values = linalg_vector_norm(matrices, 1, -2 if ord in (1, -1) else -1)
    if isinstance(ord, str) or (ord > 0 and values.shape[-1] == 0):
        result = values.sum(-1)
    else:
        result = values.amax(-1) if ord > 0 else values.amin(-1)
    return result.unsqueeze(min(dims)).unsqueeze(max(dims)) if keepdim else result


@submodule_composite(out="exact")
def norm(
    input: Tensor,
    ord: Order | None = None,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`vector_norm` over one dimension or `matrix_norm` over two. By default, the 2-norm of all."""
    if ord is None and dtype is None and (dim is None or type(dim) is int):
        return linalg_vector_norm(input, 2.0, dim, keepdim)
    count = input.dim() if dim is None else len(dim) if isinstance(dim, (tuple, list)) else 1
    if count not in (1, 2) and (dim is not None or ord is not None):
        raise RuntimeError(
            f"linalg.norm: a norm of order {ord} takes 1 or 2 dimensions, but got dim={dim} "
            f"for shape {list(input.shape)}"
        )
    if ord is not None and (count == 2 or isinstance(ord, str)):
        return matrix_norm(input, ord, (0, 1) if dim is None else dim, keepdim, dtype=dtype)
    return linalg_vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype=dtype)


@submodule_composite(out=True, autocast="float32")
def cond(input: Tensor, p: Order | None = None) -> Tensor:
    """The norm of order `p` of `input`, times that of its inverse. The default order is 2."""
    p = 2 if p is None else p
    check_matrices("linalg.cond", input, square=p not in (2, -2))
    _check_order("linalg.cond", p)
    if input.numel() == 0:
        return input.abs().sum((-2, -1))
    if p in (2, -2):
        values = svdvals(input)
        largest, smallest = values[..., 0], values[..., -1]
        return largest / smallest if p == 2 else smallest / largest
    inverse, info = linalg_inv_ex(input)
    is_singular = info != 0
    inverse = inverse.masked_fill(is_singular[..., None, None], 0)
    return (matrix_norm(input, p) * matrix_norm(inverse, p)).masked_fill(is_singular, inf)

"""Powers, the exponential, and other functions that are short over products and solvers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import factorial, prod
from operator import index, matmul

import rushlight as torch

from .._C import Tensor, _small_matrix_exp, linalg_inv, linalg_solve, linalg_solve_ex
from .._core.define import submodule_composite
from .._dispatch.conditions import greatest
from .._dispatch.formulas import with_derivative
from .._dispatch.primitives import primitive
from ._support import check_matrices, check_same_dtype, identity_like

# The Padé approximant of degree 13, and the 1-norm up to which it is exact in float64
# (Higham, "The scaling and squaring method for the matrix exponential revisited", 2005).
_PADE = [
    factorial(26 - k) * factorial(13) / (factorial(26) * factorial(k) * factorial(13 - k))
    for k in range(14)
]
_PADE_REACH = 5.37


@submodule_composite()
def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """`Tensor.diagonal`, by default of the last two dimensions."""
    return A.diagonal(offset, dim1, dim2)


@submodule_composite(out=True, autocast="parts")
def matrix_power(input: Tensor, n: int) -> Tensor:
    """The product of `n` copies of a square matrix, or of `-n` copies of its inverse."""
    if input.dim() < 2 or input.shape[-1] != input.shape[-2]:
        raise RuntimeError(
            f"linalg.matrix_power: expected square matrices, not shape {list(input.shape)}"
        )
    n = index(n)
    if n == 0:
        return input.clone().copy_(identity_like(input, input.shape[-1]))
    base = result = linalg_inv(input) if n < 0 else input
    for bit in bin(abs(n))[3:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result.clone() if n == 1 else result


def _pade_exponential(A: Tensor) -> Tensor:
    square = A @ A
    fourth = square @ square
    sixth = fourth @ square
    identity = identity_like(A, A.shape[-1])

    def in_even_powers(c: list[float]) -> Tensor:
        higher = sixth @ (c[6] * sixth + c[5] * fourth + c[4] * square)
        return higher + c[3] * sixth + c[2] * fourth + c[1] * square + c[0] * identity

    even, odd = in_even_powers(_PADE[::2]), A @ in_even_powers(_PADE[1::2])
    return linalg_solve_ex(even - odd, even + odd)[0]


def _scaled_and_squared(input: Tensor) -> Tensor:
    wide = input.to(torch.promote_types(input.dtype, torch.float64))
    norms = wide.abs().sum(-2, keepdim=True).amax(-1, keepdim=True)
    halvings = (norms / _PADE_REACH).log2().ceil().nan_to_num(0, 0, 0).clamp(min=0)
    result = _pade_exponential(wide * 0.5**halvings)
    for step in range(greatest(halvings, 0)):
        result = torch.where(halvings > step, result @ result, result)
    return result.to(input.dtype)


@primitive("Leading", rank=2)
def _matrix_exp(input: Tensor) -> Tensor:
    results = _small_matrix_exp(input) or (_scaled_and_squared(input.detach()),)
    return with_derivative("LinalgMatrixExpBackward0", [input], results, [input])[0]


@submodule_composite()
def matrix_exp(input: Tensor) -> Tensor:
    """The exponential of a square matrix."""
    check_matrices("linalg.matrix_exp", input, square=True, half=True)
    return input.exp() if input.size(-1) <= 1 else _matrix_exp(input)


def _cheapest_splits(sides: list[int]) -> dict[tuple[int, int], int]:
    """For each run of matrices, where the last product of its cheapest order divides it."""
    count = len(sides) - 1
    costs, splits = {(i, i + 1): 0 for i in range(count)}, {}
    for length in range(2, count + 1):
        for first in range(count - length + 1):
            last = first + length
            costs[first, last], splits[first, last] = min(
                (costs[first, at] + costs[at, last] + sides[first] * sides[at] * sides[last], at)
                for at in range(first + 1, last)
            )
    return splits


def _cheapest_product(chain: list[Tensor]) -> Tensor:
    if len(chain) == 3:
        head, middle, tail = chain
        rows, (left, right), columns = head.size(0), middle.shape, tail.size(1)
        if rows * right * (left + columns) <= left * columns * (rows + right):
            return head @ middle @ tail
        return head @ (middle @ tail)
    sides = [chain[0].size(0)] + [matrix.size(1) for matrix in chain]
    # Through square matrices it is best to start from a thin end, which needs no cubic search.
    if len(set(sides[1:-1])) == 1 and min(sides[0], sides[-1]) <= sides[1]:
        if sides[0] <= sides[-1]:
            return reduce(matmul, chain)
        return reduce(lambda right, left: left @ right, reversed(chain))
    splits = _cheapest_splits(sides)

    def product(first: int, last: int) -> Tensor:
        if last == first + 1:
            return chain[first]
        return product(first, splits[first, last]) @ product(splits[first, last], last)

    return product(0, len(chain))


@submodule_composite(out="exact", autocast="parts")
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of matrices, in the order that costs least. The ends may be vectors."""
    if len(tensors) < 2:
        raise RuntimeError(f"linalg.multi_dot: expected at least 2 tensors, got {len(tensors)}")
    head, *middle, tail = tensors
    chain = [head[None] if head.dim() == 1 else head, *middle]
    chain.append(tail[:, None] if tail.dim() == 1 else tail)
    if {*map(Tensor.dim, chain)} != {2}:
        shapes = [list(tensor.shape) for tensor in tensors]
        raise RuntimeError(f"linalg.multi_dot: only the ends may be 1D and the rest 2D: {shapes}")
    result = _cheapest_product(chain)
    if chain[0] is head and chain[-1] is tail:
        return result
    return result.view((*head.shape[:-1], *tail.shape[1:]))


@submodule_composite(out=True, autocast="float32")
def tensorinv(input: Tensor, ind: int = 2) -> Tensor:
    """The inverse of `input`, seen as a matrix whose rows are its first `ind` dimensions."""
    rows, columns = input.shape[:ind], input.shape[ind:]
    if ind <= 0 or prod(rows) != prod(columns):
        raise RuntimeError(
            f"linalg.tensorinv: ind={ind} must be positive and make {list(input.shape)} square"
        )
    return linalg_inv(input.reshape(prod(rows), prod(rows))).view((*columns, *rows))


@submodule_composite(out=True, autocast="float32")
def tensorsolve(input: Tensor, other: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    """The `X` with `tensordot(input, X, X.dim()) == other`, with `dims` of `input` moved last."""
    if dims is not None:
        input = input.movedim(tuple(dims), tuple(range(-len(dims), 0)))
    shape = input.shape[other.dim() :]
    size = prod(shape)
    if input.numel() != size * size or other.numel() != size:
        raise RuntimeError(
            f"linalg.tensorsolve: shapes {list(input.shape)} and {list(other.shape)} do not fit"
        )
    return linalg_solve(input.reshape(size, size), other.reshape(size)).view(shape)


@submodule_composite()
def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """The powers of `x` from 0 to `N - 1`, along a new last dimension."""
    x = x.unsqueeze(0) if x.dim() == 0 else x
    count = x.shape[-1] if N is None else N
    if count < 2:
        raise RuntimeError(f"linalg.vander: N must be greater than 1, but is {count}")
    powers = x.unsqueeze(-1).expand(*x.shape, count - 1).cumprod(-1)
    return torch.cat([torch.ones_like(powers[..., :1]), powers], -1)


@submodule_composite(out="exact", autocast="lower")
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The sum along `dim` of the conjugate of `x` times `y`."""
    check_same_dtype("linalg.vecdot", x, y)
    if not (x.is_floating_point() or x.is_complex()):
        raise RuntimeError(f"linalg.vecdot: expected floating point or complex, but got {x.dtype}")
    return (x.conj() * y).sum(dim)

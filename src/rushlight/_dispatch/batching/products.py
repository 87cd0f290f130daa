"""Products and linear systems."""

from __future__ import annotations

from string import ascii_letters

from ..._C import Tensor, _Primitive
from .samples import Samples, rewrite, rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_RANKS = {
    "mm": (2, 2), "mv": (2, 1), "bmm": (3, 3), "dot": (1, 1), "vdot": (1, 1),
    "addmm": (2, 2), "addmv": (2, 1), "baddbmm": (3, 3), "addbmm": (3, 3),
}  # fmt: skip


def _multiply(level: Samples, left: Tensor, right: Tensor) -> Tensor:
    """The batch of `left @ right`, of which at least one is a sample."""
    # With one factor in common, the whole batch is one product.
    if not level.holds(right) and right.ndim <= 2:
        return left._payload @ right
    if not level.holds(left) and left.ndim <= 2 and right.ndim == 1:
        return right._payload @ left.t()
    ndim = max(left.ndim, right.ndim, 2)
    columns = level.unwrap(right)
    if right.ndim == 1:
        columns = columns.unsqueeze(-1)
    if level.holds(right):
        columns = columns[(slice(None), *[None] * (ndim - max(right.ndim, 2)))]
    if level.holds(left):
        product = level.padded(left, ndim) @ columns
    else:
        product = (left[None] if left.ndim == 1 else left) @ columns
    if left.ndim == 1:
        product = product.squeeze(-2)
    return product.squeeze(-1) if right.ndim == 1 else product


def _fit(op: _Primitive, left: Tensor, right: Tensor) -> bool:
    """Whether the operation takes these factors. If not, the loop raises its own error."""
    ranks = left.ndim, right.ndim
    if 0 in ranks or ranks != _RANKS.get(op.identifier, ranks):
        return False
    if op.identifier.endswith("bmm") and len(left) != len(right):
        return False
    return left.shape[-1] == right.shape[-min(right.ndim, 2)]


@rule("matmul mm mv bmm dot vdot")
def _product(level: Samples, op: _Primitive, left: Tensor, right: Tensor, out: None) -> Any:
    if not _fit(op, left, right):
        return NotImplemented
    if op.identifier == "vdot":
        left = level.within(left.conj)
    return level.wrap(_multiply(level, left, right))


@rule("addmm addmv baddbmm addbmm")
def _add_product(
    level: Samples,
    op: _Primitive,
    input: Tensor,
    left: Tensor,
    right: Tensor,
    beta: Any,
    alpha: Any,
    out: None,
) -> Any:
    def compute() -> Tensor:
        product = (left @ right).sum(0, dtype=left.dtype) if op.name == "addbmm" else left @ right
        if alpha != 1:
            product = product * alpha
        # A coefficient of zero hides NaN.
        return product if beta == 0 else product.add(input.expand(product.shape), alpha=beta)

    is_usual = _fit(op, left, right) and input.dtype is left.dtype and alpha != 0
    return level.within(compute) if is_usual else NotImplemented


@rewrite("linear")
def _linear(input: Tensor, weight: Tensor, bias: Tensor | None, out: None) -> Any:
    if not input.ndim or (bias is not None and bias.dtype is not input.dtype):
        return NotImplemented
    product = input @ weight.t()
    return product if bias is None else product + bias.expand(product.shape)


@rewrite("outer")
def _outer(left: Tensor, right: Tensor, out: None) -> Any:
    return left[:, None] * right if left.ndim == right.ndim == 1 else NotImplemented


@rewrite("kron")
def _kron(left: Tensor, right: Tensor, out: None) -> Tensor:
    ndim = max(left.ndim, right.ndim)
    blocks, each = ((1,) * (ndim - x.ndim) + tuple(x.shape) for x in (left, right))
    product = left.reshape([n for size in blocks for n in (size, 1)]) * right.reshape(
        [n for size in each for n in (1, size)]
    )
    return product.reshape([m * n for m, n in zip(blocks, each, strict=True)])


@rewrite("trace")
def _trace(input: Tensor) -> Any:
    return input.diagonal().sum() if input.ndim == 2 else NotImplemented


@rule("cross linalg_cross")
def _cross(level: Samples, op: _Primitive, left: Tensor, right: Tensor, dim: Any, out: None) -> Any:
    if dim is not None or 3 not in left.shape:
        return NotImplemented
    return level.within(op, left, right, left.shape.index(3), None)


@rewrite("tensordot")
def _tensordot(a: Tensor, b: Tensor, dims_a: tuple[int, ...], dims_b: tuple[int, ...]) -> Any:
    if [a.shape[d] for d in dims_a] != [b.shape[d] for d in dims_b]:
        return NotImplemented
    count = len(dims_a)
    a, b = a.movedim(dims_a, tuple(range(-count, 0))), b.movedim(dims_b, tuple(range(count)))
    rows, inner, columns = a.shape[: a.ndim - count], b.shape[:count].numel(), b.shape[count:]
    product = a.reshape(rows.numel(), inner) @ b.reshape(inner, columns.numel())
    return product.view(rows + columns)


@rule("einsum")
def _einsum(level: Samples, op: _Primitive, equation: str, operands: tuple[Tensor, ...]) -> Any:
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    letter = next((each for each in ascii_letters if each not in equation), None)
    if letter is None or len(terms) != len(operands):
        return NotImplemented
    if not arrow:
        once = [each for each in sorted(given) if each.isalpha() and given.count(each) == 1]
        wanted = "..." * ("..." in given) + "".join(once)
    terms = [letter * level.holds(x) + term for term, x in zip(terms, operands, strict=True)]
    batches = [level.unwrap(each) for each in operands]
    return level.wrap(op(f"{','.join(terms)}->{letter}{wanted}", batches))


def _aligned(level: Samples, args: tuple[Any, ...], ranks: tuple[int, ...]) -> list[Any] | None:
    """`args`, whose first are problems of these ranks, as batches with equally many dimensions."""
    extra = [x.ndim - rank for x, rank in zip(args, ranks, strict=False)]
    if min(extra) < 0:
        return None
    values = [level.padded(x, max(extra) + rank) for x, rank in zip(args, ranks, strict=False)]
    return [*values, *args[len(ranks) :]]


@rule("linalg_solve linalg_solve_ex")
def _solve(level: Samples, op: _Primitive, a: Tensor, b: Tensor, left: bool, *rest: Any) -> Any:
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    if is_vector and left and a.ndim == 2 and not level.holds(a) and op.name == "linalg_solve":
        # One factorisation serves the whole batch.
        return level.wrap(op(a, b._payload.mT, left, *rest).mT)
    values = _aligned(level, (a, level.within(b.unsqueeze, -1) if is_vector else b), (2, 2))
    if values is None or (is_vector and not left):
        return NotImplemented
    result = op(*values, left, *rest)
    if isinstance(result, Tensor):
        return level.wrap(result.squeeze(-1) if is_vector else result)
    solution, info = result[0], result[1].reshape(level.batch_size, *a.shape[:-2])
    return level.wrap(type(result)((solution.squeeze(-1) if is_vector else solution, info)))


_PROBLEM_RANKS = {"linalg_lu_solve": (2, 1, 2), "lu_solve": (2, 2, 1), "lu_unpack": (2, 1)}


@rule(" ".join(_PROBLEM_RANKS))
def _use_factors(level: Samples, op: _Primitive, *args: Any) -> Any:
    values = _aligned(level, args, _PROBLEM_RANKS[op.identifier])
    return NotImplemented if values is None else level.wrap(op(*values))


@rule("euclidean_distances")
def _distances(level: Samples, op: _Primitive, x1: Tensor, x2: Tensor) -> Any:
    return level.wrap(op(level.batch_of(x1), level.batch_of(x2)))

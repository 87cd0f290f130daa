"""Matrix products with a sparse factor, over the kernels in csrc/ops/linalg/sparse_products.cpp."""

from __future__ import annotations

import math
from typing import Any

import rushlight as torch

from .. import _C
from .._C import Tensor, _Primitive
from .._core.define import exported, submodule_composite
from ._entries import (
    Entries,
    SparseFunction,
    assemble,
    coalesced,
    in_layout,
    is_followed,
    is_sparse,
    is_transformed,
    needs_only_entries,
    open_up,
    pattern_of,
    read,
    rule,
    with_sparse_dims,
    wrap,
)
from ._patterns import COO, CSR, Compressed, Coordinates, Pattern, arrange, keys_of
from ._shaping import expanded

_KERNEL_DTYPES = (torch.float32, torch.float64, torch.int64)
# The product of sparse matrices spends memory on each row and column, up to this many idle ones.
_MOST_IDLE_LINES = 65536


def _widened(tensor: Tensor) -> Tensor:
    """In a dtype that the kernels compute in, or a complex one."""
    if tensor.dtype in _KERNEL_DTYPES:
        return tensor
    if tensor.dtype is torch.bool:
        raise NotImplementedError("products of sparse tensors are not implemented for 'Bool'")
    if tensor.is_floating_point() or tensor.is_complex():
        return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
    return tensor.long()


def _as_pairs(matrix: Tensor) -> Tensor:
    return torch.view_as_real(matrix.resolve_conj()).flatten(1)


def _multiply(pattern: Pattern, values: Tensor, dense: Tensor, transposes: bool) -> Tensor:
    if values.dtype in _KERNEL_DTYPES:
        rows, columns, compressed = pattern.lines
        if transposes:
            rows, columns, compressed = (
                columns,
                rows,
                None if compressed is None else 1 - compressed,
            )
        return _C._sparse_times_dense(
            rows, columns, values, dense, pattern.shape[transposes], compressed
        )
    if not values.is_complex():
        return _multiply(pattern, _widened(values), _widened(dense), transposes).to(values.dtype)
    real, imaginary = (
        _multiply(pattern, part, _as_pairs(dense), transposes)
        for part in (values.real, values.imag)
    )
    return torch.complex(real[:, ::2] - imaginary[:, 1::2], real[:, 1::2] + imaginary[:, ::2])


def _sample(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    if left.is_complex():
        factors = right.conj(), torch.complex(right.imag, right.real)
        return torch.complex(*(_sample(pattern, _as_pairs(left), _as_pairs(f)) for f in factors))
    rows, columns, compressed = pattern.lines
    if compressed == 1:
        rows, columns, left, right = columns, rows, right, left
    factors = _widened(left), _widened(right)
    return _C._sampled_product(rows, columns, *factors, compressed is not None).to(left.dtype)


class SparseMm(SparseFunction):
    @staticmethod
    def forward(ctx: Any, matrix: Tensor, dense: Tensor, transposes: bool) -> Tensor:
        entries, (needs_matrix, needs_dense, _) = matrix._payload, ctx.needs_input_grad
        ctx.pattern, ctx.transposes = entries.pattern, transposes
        ctx.is_masked = needs_only_entries(matrix)
        # The values are saved only so that a write to them is noticed.
        for_dense = (matrix, entries.values) if needs_dense else (None, None)
        ctx.save_for_backward(dense if needs_matrix else None, *for_dense)
        return _multiply(entries.pattern, entries.values, dense, transposes)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (dense, matrix, _), grad = ctx.saved_tensors, grad.to_dense()
        by_matrix = by_dense = None
        if dense is not None:
            left, right = (dense.conj(), grad) if ctx.transposes else (grad, dense.conj())
            if ctx.is_masked:
                by_matrix = assemble(ctx.pattern, SampledMm.apply(ctx.pattern, left, right))
            else:
                by_matrix = left @ right.t()
        if matrix is not None and is_transformed():
            # A transform has rules for the operation, and none for this Function.
            by_dense = (matrix.conj() if ctx.transposes else matrix.mH).mm(grad)
        elif matrix is not None:
            by_dense = _times_dense(matrix.conj(), grad, not ctx.transposes)
        return by_matrix, by_dense, None


class SampledMm(SparseFunction):
    """The elements of `left @ right.T` at the places of a pattern."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(left, right)
        return _sample(pattern, left, right)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        (left, right), (_, needs_left, needs_right) = ctx.saved_tensors, ctx.needs_input_grad
        matrix = assemble(ctx.pattern, grad.to_dense())
        return (
            None,
            _times_dense(matrix, right.conj(), False) if needs_left else None,
            _times_dense(matrix, left.conj(), True) if needs_right else None,
        )


def _times_dense(matrix: Tensor, dense: Tensor, transposes: bool) -> Tensor:
    """A sparse matrix with no dense dimension, or its transpose, times a dense matrix."""
    if not is_followed(matrix, dense):
        entries = matrix._payload
        return _multiply(entries.pattern, entries.values, dense, transposes)
    return SparseMm.apply(coalesced(matrix) if matrix.requires_grad else matrix, dense, transposes)


def _block_diagonal(pattern: Pattern) -> Coordinates:
    """A batch of matrices as one, along whose diagonal they lie."""
    places, (*batch, rows, columns) = pattern.places(), pattern.shape
    blocks, count = keys_of(places[:-2], batch), math.prod(batch)
    placed = torch.stack([places[-2] + blocks * rows, places[-1] + blocks * columns])
    return Coordinates(placed, (count * rows, count * columns), pattern.is_coalesced)


def _times_batch(matrices: Tensor, dense: Tensor, transposes: bool) -> Tensor:
    """`_times_dense` for factors of two or more dimensions."""
    rows, (inner, width) = matrices.size(-1 if transposes else -2), dense.shape[-2:]
    if matrices.dim() == dense.dim() == 2:
        return _times_dense(matrices, dense, transposes)
    batch = torch.broadcast_shapes(matrices.shape[:-2], dense.shape[:-2])
    if matrices.dim() == 2:
        wide = _times_dense(matrices, dense.movedim(-2, 0).flatten(1), transposes)
        return wide.view(rows, *batch, width).movedim(0, -2).contiguous()
    pattern, values = open_up(expanded(matrices, (*batch, *matrices.shape[-2:])))
    tall = dense.expand(*batch, inner, width).flatten(0, -2)
    joined = assemble(_block_diagonal(pattern), values)
    return _times_dense(joined, tall, transposes).view(*batch, rows, width)


def _rows_of(places: Tensor, shape: tuple[int, int], values: Tensor) -> list[Tensor]:
    pattern, values = arrange(CSR, places, shape, values)
    return [*pattern.parts().values(), values]


def _multiply_sparse(left: Tensor, right: Tensor) -> Tensor:
    layout = COO if left.is_sparse else CSR
    shape, dtype = (left.size(0), right.size(1)), left.dtype
    factors = [(pattern_of(each), _widened(each._payload.values)) for each in (left, right)]
    most = min(len(values) for _, values in factors) + _MOST_IDLE_LINES
    if max(*shape, left.size(1)) <= most:
        operands = [
            [*(part.long() for part in pattern.parts().values()), values]
            if pattern.layout is CSR
            else _rows_of(pattern.places(), pattern.shape, values)  # type: ignore[arg-type]
            for pattern, values in factors
        ]
        offsets, columns, values = _C._sparse_times_sparse(operands[0], operands[1], shape[1])
        product = Compressed(CSR, offsets, columns, shape)
        pattern = product if layout is CSR else Coordinates(product.places(), shape, True)
        return wrap(pattern, values.to(dtype))
    # Numbered afresh, without the rows and columns that have no entry.
    (first, first_values), (second, second_values) = ((p.places(), v) for p, v in factors)
    rows, row_numbers = first[0].unique(return_inverse=True)
    inner, inner_numbers = torch.cat([first[1], second[0]]).unique(return_inverse=True)
    columns, column_numbers = second[1].unique(return_inverse=True)
    ends, starts = inner_numbers.split([len(first_values), len(second_values)])
    offsets, numbers, values = _C._sparse_times_sparse(
        _rows_of(torch.stack([row_numbers, ends]), (len(rows), len(inner)), first_values),
        _rows_of(torch.stack([starts, column_numbers]), (len(inner), len(columns)), second_values),
        len(columns),
    )
    places = torch.stack([rows.repeat_interleave(offsets.diff()), columns[numbers]])
    return wrap(*arrange(layout, places, shape, values.to(dtype)))


class SparseSparseMatmul(SparseFunction):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right, left._payload.values, right._payload.values)
        product = _multiply_sparse(left, right)
        ctx.pattern, ctx.needs_only_entries = pattern_of(product), True
        return product

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (left, right), pattern = ctx.saved_tensors[:2], ctx.pattern
        grad = assemble(pattern, read(grad, pattern))
        return (
            (grad @ right.mH).sparse_mask(left) if ctx.needs_input_grad[0] else None,
            (left.mH @ grad).sparse_mask(right) if ctx.needs_input_grad[1] else None,
        )


def _product(name: str, left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, of which at least one is sparse."""
    if left.dtype != right.dtype:
        raise RuntimeError(f"{name}: expected the same dtype, not {left.dtype} and {right.dtype}")
    if not (left.dim() and right.dim()) or left.size(-1) != right.size(max(-2, -right.dim())):
        raise RuntimeError(
            f"{name}: shapes {list(left.shape)} and {list(right.shape)} cannot be multiplied"
        )
    if right.dim() == 1:
        return _product(name, left, right.unsqueeze(1)).select(-1, 0)
    if left.dim() == 1:
        return _product(name, left.unsqueeze(0), right).select(-2, 0)
    if not is_sparse(right):
        return _times_batch(with_sparse_dims(left, left.dim()), right, False)
    right = with_sparse_dims(right, right.dim())
    if not is_sparse(left):
        return _times_batch(right, left.mT, True).mT.contiguous()
    if left.dim() > 2 or right.dim() > 2:
        raise NotImplementedError(f"{name}: batches of sparse matrices multiply only dense ones")
    left = with_sparse_dims(left, 2)
    if is_followed(left, right):
        return SparseSparseMatmul.apply(coalesced(left), coalesced(right))
    return _multiply_sparse(left, right)


_RANKS = {"mm": (2, 2), "mv": (2, 1), "bmm": (3, 3), "dot": (1, 1)}
_DENSE_RANKS = {"mm": (2,), "mv": (1,), "matmul": (1, 2), "bmm": (), "dot": ()}


def _checked_product(name: str, left: Tensor, right: Tensor) -> Tensor:
    ranks = (left.dim(), right.dim())
    if _RANKS.get(name, ranks) != ranks or (name == "bmm" and len(left) != len(right)):
        raise RuntimeError(f"{name} cannot take shapes {list(left.shape)} and {list(right.shape)}")
    return _product(name, left, right) if is_sparse(left) or is_sparse(right) else left @ right


@rule("mm mv bmm dot matmul")
def _matmul(op: _Primitive, left: Tensor, right: Tensor) -> Tensor:
    entries = left._payload
    # The usual call skips the general path, which takes longer than a small product does.
    if type(entries) is Entries and right._payload is None and right.ndim in _DENSE_RANKS[op.name]:
        pattern, values = entries.pattern, entries.values
        is_plain = left.ndim == 2 and values.ndim == 1 and pattern.shape[1] == len(right)
        if (
            is_plain
            and values.dtype is right.dtype in _KERNEL_DTYPES
            and not is_followed(left, right)
        ):
            return _multiply(pattern, values, right, False)
    return _checked_product(op.name, left, right)


def _blend(start: Tensor, product: Tensor, beta: Any, alpha: Any) -> Tensor:
    """`beta * start + alpha * product`. Where `beta` is 0, not even a NaN of `start` counts."""
    if torch.broadcast_shapes(start.shape, product.shape) != product.shape:
        raise RuntimeError(f"shape {list(start.shape)} cannot be added to {list(product.shape)}")
    product = product if alpha == 1 else product * alpha
    if beta == 0:
        return product if is_sparse(start) else product.to_dense()
    return product.add(start, alpha=beta)


@rule("addmm addmv baddbmm")
def _add_product(
    op: _Primitive, start: Tensor, left: Tensor, right: Tensor, *scales: Any
) -> Tensor:
    name = "bmm" if op.name == "baddbmm" else op.name.removeprefix("add")
    return _blend(start, _checked_product(name, left, right), *scales)


@rule("linear")
def _linear(op: _Primitive, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    weight = with_sparse_dims(weight, weight.dim()) if is_sparse(weight) else weight
    product = _checked_product(op.name, input, weight.t())
    return product if bias is None else product + bias


def _masked(tensor: Tensor) -> Tensor:
    """The same tensor, but only its entries get a gradient."""
    if is_sparse(tensor) and tensor.requires_grad and not needs_only_entries(tensor):
        return assemble(*open_up(tensor))
    return tensor


def _reduce_terms(matrix: Tensor, dense: Tensor, reduce: str) -> Tensor:
    if reduce not in ("mean", "amax", "amin", "max", "min"):
        raise RuntimeError(f"sparse.mm: reduce must be sum, mean, amax or amin, not {reduce!r}")
    is_plain = matrix.layout is CSR and matrix.dense_dim() == 0 and not is_sparse(dense)
    if not is_plain or matrix.dim() != 2 or dense.dim() != 2 or matrix.size(1) != len(dense):
        raise NotImplementedError("sparse.mm: reduce needs a CSR matrix and a dense one that fits")
    offsets, columns = matrix.crow_indices().long(), matrix.col_indices().long()
    if reduce == "mean" or not len(columns) or matrix.dtype != dense.dtype:
        return torch.mm(_masked(matrix), dense) / offsets.diff().clamp_(min=1)[:, None]
    values = matrix.values()
    operands = _widened(values.detach()), _widened(dense.detach())
    entries = _C._extreme_entries(offsets, columns, *operands, reduce.endswith("max"))
    is_empty, entries = entries < 0, entries.clamp(min=0)
    factors = values[entries].masked_fill(is_empty, 0)
    return factors * dense.gather(0, columns[entries]).masked_fill(is_empty, 0)


@submodule_composite()
def mm(sparse: Tensor, dense: Tensor, reduce: str = "sum") -> Tensor:
    """`torch.mm`, but a sparse factor gets a sparse gradient, at its entries only.

    For CSR, `reduce` can take the "mean", "amax" or "amin" of each element's terms instead.
    """
    if reduce != "sum":
        return _reduce_terms(sparse, dense, reduce)
    return torch.mm(_masked(sparse), _masked(dense))


@submodule_composite()
def addmm(mat: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """`torch.addmm`, but a sparse factor gets a sparse gradient, at its entries only."""
    return torch.addmm(mat, _masked(mat1), _masked(mat2), beta=beta, alpha=alpha)


@submodule_composite()
def sampled_addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: Any = 1,
    alpha: Any = 1,
    out: Tensor | None = None,
) -> Tensor:
    """`beta * input + alpha * mat1 @ mat2`, computed only at the entries of `input`."""
    if not is_sparse(input) or input.dense_dim() or is_sparse(mat1) or is_sparse(mat2):
        raise NotImplementedError("sampled_addmm takes a sparse matrix and two dense ones")
    shape = (mat1.to("meta") @ mat2.to("meta")).shape
    if (
        min(mat1.dim(), mat2.dim()) < 2
        or input.shape[-2:] != shape[-2:]
        or input.dtype != mat1.dtype
    ):
        raise RuntimeError(
            f"sampled_addmm: the product is {mat1.dtype} {list(shape)}, and input is "
            f"{input.dtype} {list(input.shape)}"
        )
    shape = torch.broadcast_shapes(shape, input.shape)
    tensor = in_layout(expanded(input, shape), input.layout)
    pattern = pattern_of(coalesced(tensor)).clone()
    left, right = (m.expand(*shape[:-2], -1, -1).flatten(0, -2) for m in (mat1, mat2.mT))
    sampled = SampledMm.apply(_block_diagonal(pattern) if len(shape) > 2 else pattern, left, right)
    values = sampled if alpha == 1 else sampled * alpha
    result = assemble(
        pattern, values if beta == 0 else values.add(read(tensor, pattern), alpha=beta)
    )
    return result if out is None else torch.mul(result, 1, out=out)


@exported()
def hspmm(mat1: Tensor, mat2: Tensor) -> Tensor:
    """A sparse matrix times a dense one, as a hybrid tensor of the rows that can be nonzero."""
    if not is_sparse(mat1) or mat1.dim() != 2:
        raise RuntimeError("hspmm: the first factor must be a sparse matrix")
    pattern, values = open_up(with_sparse_dims(mat1, 2))
    rows, columns = pattern.places()
    rows, numbers = rows.unique(return_inverse=True)
    packed = assemble(
        Coordinates(torch.stack([numbers, columns]), (len(rows), mat1.size(1))), values
    )
    return assemble(Coordinates(rows[None], mat1.shape[:1], True), packed.mm(mat2))


@exported()
def smm(input: Tensor, mat2: Tensor) -> Tensor:
    """A sparse matrix times a dense one, as a COO matrix of the rows that can be nonzero."""
    return with_sparse_dims(hspmm(input, mat2), 2)


@exported()
def sspaddmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """`beta * input + alpha * smm(mat1, mat2)`, for a sparse `input`."""
    return _blend(input, smm(mat1, mat2), beta, alpha)

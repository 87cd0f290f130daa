"""The methods of `Tensor` that convert between layouts, or show what a sparse tensor holds."""

from __future__ import annotations

from collections.abc import Sequence

import rushlight as torch

from .._C import Tensor
from .._core.define import exported
from ._entries import (
    add_into,
    assemble,
    coalesced,
    empty,
    in_batches,
    in_layout,
    is_sparse,
    linear,
    open_up,
    overwrite,
    pattern_of,
    read,
    wrap,
)
from ._patterns import COO, CSC, CSR, Coordinates, Pattern, arrange


def _pattern_in(name: str, tensor: Tensor, *layouts: torch.layout) -> Pattern:
    if tensor.layout not in layouts:
        wanted = " or ".join(map(str, layouts))
        raise RuntimeError(f"{name} expected the layout {wanted}, but got {tensor.layout}")
    return pattern_of(tensor)


def _part(name: str, tensor: Tensor, layout: torch.layout) -> Tensor:
    return _pattern_in(name, tensor, layout).parts()[name.lstrip("_")].detach()


def _check_coalesced(name: str, tensor: Tensor) -> None:
    if not _pattern_in(name, tensor, COO, CSR, CSC).is_coalesced:
        raise RuntimeError(f"Cannot get {name} on an uncoalesced tensor: call coalesce() first")


@exported()
def indices(input: Tensor) -> Tensor:
    """The index of each entry of a coalesced COO tensor, as the columns of a matrix."""
    _check_coalesced("indices", input)
    return _part("indices", input, COO)


@exported()
def _indices(input: Tensor) -> Tensor:
    """`indices`, whether or not the tensor is coalesced."""
    return _part("_indices", input, COO)


@exported()
def crow_indices(input: Tensor) -> Tensor:
    """Where each row's entries start in a CSR tensor, and then where the last row's end."""
    return _part("crow_indices", input, CSR)


@exported()
def col_indices(input: Tensor) -> Tensor:
    """The column of each entry of a CSR tensor."""
    return _part("col_indices", input, CSR)


@exported()
def ccol_indices(input: Tensor) -> Tensor:
    """Where each column's entries start in a CSC tensor, and then where the last column's end."""
    return _part("ccol_indices", input, CSC)


@exported()
def row_indices(input: Tensor) -> Tensor:
    """The row of each entry of a CSC tensor."""
    return _part("row_indices", input, CSC)


@exported()
def values(input: Tensor) -> Tensor:
    """The value of each entry of a coalesced tensor. Gradients flow through it."""
    _check_coalesced("values", input)
    pattern, held = open_up(input)
    return in_batches(pattern, held if held.requires_grad else held.detach())


@exported()
def _values(input: Tensor) -> Tensor:
    """`values`, whether or not the tensor is coalesced, and with no history."""
    return in_batches(_pattern_in("_values", input, COO, CSR, CSC), input._payload.values.detach())


@exported()
def _nnz(input: Tensor) -> int:
    """The number of entries, in each matrix if it is a compressed batch."""
    return _pattern_in("_nnz", input, COO, CSR, CSC).count


@exported()
def sparse_dim(input: Tensor) -> int:
    """The number of dimensions that indices stand for, without those of a batch."""
    return len(pattern_of(input).shape) - len(pattern_of(input).batch) if is_sparse(input) else 0


@exported()
def dense_dim(input: Tensor) -> int:
    """The number of dimensions that each entry has in full. For a dense tensor, that is all."""
    return input.dim() - (len(pattern_of(input).shape) if is_sparse(input) else 0)


@exported()
def is_coalesced(input: Tensor) -> bool:
    """Whether the indices of a COO tensor are known to be sorted and distinct."""
    return _pattern_in("is_coalesced", input, COO).is_coalesced


@exported()
def coalesce(input: Tensor) -> Tensor:
    """A COO tensor with its indices sorted, and the values of repeated ones added up."""
    _pattern_in("coalesce", input, COO)
    return coalesced(input)


@exported()
def _coalesced_(input: Tensor, coalesced: bool) -> Tensor:
    """Declare whether the indices of a COO tensor are sorted and distinct."""
    pattern = _pattern_in("_coalesced_", input, COO)
    input._payload.pattern = Coordinates(pattern.places(), pattern.shape, coalesced)
    return input


@exported()
def to_dense(
    input: Tensor, dtype: torch.dtype | None = None, *, masked_grad: bool | None = True
) -> Tensor:
    """All the elements, in a strided tensor. With `masked_grad`, only entries get a gradient."""
    if not is_sparse(input):
        return input.to(dtype=dtype)
    if masked_grad is False:
        layout, dims = input.layout, len(pattern_of(input).shape)
        return linear(
            lambda: to_dense(input, dtype), [input], lambda grad: _sparsified(grad, layout, dims)
        )
    zeros = torch.zeros(input.shape, dtype=input.dtype)
    return add_into(zeros, *open_up(input)).to(dtype=dtype)


def _sparsified(dense: Tensor, layout: torch.layout, dims: int) -> Tensor:
    """The entries are the blocks beyond the first `dims` dimensions that are not all zero."""

    def make() -> Tensor:
        is_kept = dense != 0
        is_kept = is_kept.flatten(dims).any(-1) if dims < dense.dim() else is_kept
        places, shape = is_kept.nonzero().t().contiguous(), tuple(dense.shape[:dims])
        return wrap(*arrange(layout, places, shape, read(dense, Coordinates(places, shape))))

    return linear(make, [dense], lambda grad: grad.to_dense())


@exported()
def to_sparse(
    input: Tensor,
    sparse_dim: int | None = None,
    *,
    layout: torch.layout | None = None,
    blocksize: Sequence[int] | None = None,
    dense_dim: int | None = None,
) -> Tensor:
    """The tensor in a sparse layout, by default COO, without the zeros of a dense one.

    Either `sparse_dim` leading dimensions are sparse, or `dense_dim` trailing ones are not.
    """
    if blocksize is not None:
        raise NotImplementedError("to_sparse: there are no layouts of blocks")
    if sparse_dim is not None and dense_dim is not None:
        raise TypeError("to_sparse() takes sparse_dim or dense_dim, not both")
    dims = sparse_dim if dense_dim is None else input.dim() - dense_dim
    if is_sparse(input):
        if dims not in (None, len(pattern_of(input).shape)):
            raise RuntimeError("to_sparse cannot change which dimensions of a tensor are sparse")
        return in_layout(input, layout or COO)
    dims = input.dim() if dims is None else dims
    if not min(1, input.dim()) <= dims <= input.dim():
        raise RuntimeError(f"to_sparse: {dims} of {input.dim()} dimensions cannot be sparse")
    return _sparsified(input, layout or COO, dims)


@exported()
def to_sparse_coo(input: Tensor) -> Tensor:
    """`to_sparse` with the index of each entry."""
    return to_sparse(input)


@exported()
def to_sparse_csr(input: Tensor, dense_dim: int | None = None) -> Tensor:
    """`to_sparse` with compressed rows. Dimensions before those of the matrix are a batch."""
    return to_sparse(input, layout=CSR, dense_dim=dense_dim)


@exported()
def to_sparse_csc(input: Tensor, dense_dim: int | None = None) -> Tensor:
    """`to_sparse` with compressed columns. Dimensions before those of the matrix are a batch."""
    return to_sparse(input, layout=CSC, dense_dim=dense_dim)


@exported()
def sparse_mask(input: Tensor, mask: Tensor) -> Tensor:
    """A sparse tensor with the entries of `mask`, and the values that `input` has there."""
    pattern = _pattern_in("sparse_mask", mask, COO, CSR, CSC)
    if input.shape != mask.shape:
        raise RuntimeError(
            f"sparse_mask: incompatible sizes {list(input.shape)} and {list(mask.shape)}"
        )
    return assemble(pattern.clone(), read(input, pattern).clone())


def _check_dims(size: Sequence[int], sparse_dim: int, dense_dim: int) -> None:
    if min(sparse_dim, dense_dim, *size) < 0 or sparse_dim + dense_dim != len(size):
        raise RuntimeError(
            f"size {list(size)} does not have {sparse_dim} sparse and {dense_dim} dense dimensions"
        )


@exported()
def sparse_resize_and_clear_(
    input: Tensor, size: Sequence[int], sparse_dim: int, dense_dim: int
) -> Tensor:
    """Remove all the entries of a COO tensor, and give it this size."""
    _pattern_in("sparse_resize_and_clear_", input, COO)
    _check_dims(size, sparse_dim, dense_dim)
    return overwrite("sparse_resize_and_clear_", input, empty(COO, size, sparse_dim, input.dtype))


@exported()
def sparse_resize_(input: Tensor, size: Sequence[int], sparse_dim: int, dense_dim: int) -> Tensor:
    """Give a COO tensor this size. If it has entries, it can only grow."""
    if not _pattern_in("sparse_resize_", input, COO).count:
        return sparse_resize_and_clear_(input, size, sparse_dim, dense_dim)
    _check_dims(size, sparse_dim, dense_dim)
    growth = [new - old for new, old in zip(size, input.shape, strict=False)]
    if (sparse_dim, dense_dim) != (input.sparse_dim(), input.dense_dim()) or min(
        growth, default=0
    ) < 0:
        raise RuntimeError(
            f"sparse_resize_: a tensor with entries cannot go from {list(input.shape)} to "
            f"{list(size)}, or change which dimensions are sparse"
        )
    if input.requires_grad:
        raise RuntimeError("sparse_resize_: cannot resize variables that require grad")
    pattern, held = open_up(input)
    padding = [side for more in reversed(growth[sparse_dim:]) for side in (0, more)]
    grown = Coordinates(pattern.places(), size[:sparse_dim], pattern.is_coalesced)
    return overwrite("sparse_resize_", input, wrap(grown, torch.constant_pad_nd(held, padding)))


@exported()
def resize_as_sparse_(input: Tensor, the_template: Tensor) -> Tensor:
    """`sparse_resize_` to the size and the kinds of dimensions of another tensor."""
    dims = the_template.sparse_dim(), the_template.dense_dim()
    return sparse_resize_(input, the_template.shape, *dims)

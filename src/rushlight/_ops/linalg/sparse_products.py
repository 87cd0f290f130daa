"""Products with the entries of a sparse matrix. `rushlight.sparse` gives them their gradients.

Each checks every index as it reads it.
"""

from __future__ import annotations

from functools import partial

from .._declare import Kind, Tensor, native

private = partial(native, public=False, method=False, kind=Kind.ReadsData)


@private(name="_sparse_times_dense", cpp_name="sparse_times_dense")
def sparse_times_dense(
    rows: Tensor,
    columns: Tensor,
    values: Tensor,
    dense: Tensor,
    row_count: int,
    compressed_dim: int | None,
) -> Tensor:
    """The dense matrix or vector. Along `compressed_dim` there are offsets in place of indices."""


@private(name="_sampled_product", cpp_name="sampled_product")
def sampled_product(
    rows: Tensor, columns: Tensor, left: Tensor, right: Tensor, rows_are_offsets: bool = False
) -> Tensor:
    """The elements of `left @ right.T` at these places."""


@private(name="_extreme_entries", cpp_name="extreme_entries")
def extreme_entries(
    offsets: Tensor, columns: Tensor, values: Tensor, dense: Tensor, largest: bool
) -> Tensor:
    """For each element of a product, the first entry with the extreme term, or else -1."""


@private(name="_sparse_times_sparse", cpp_name="sparse_times_sparse")
def sparse_times_sparse(
    left: list[Tensor], right: list[Tensor], column_count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The product, with sorted columns. Each matrix is its row offsets, columns and values."""

"""Grids, blocks and uneven cuts."""

from __future__ import annotations

from functools import partial

from .._declare import Dim, Ints, Kind, Tensor, native

arranging = partial(native, lazy_bits=True)
private = partial(arranging, public=False, method=False)
resizing = partial(private, lazy_bits=False, kind=Kind.Along, linear=("input",))


@private(name="_meshgrid", cpp_name="meshgrid", kind=Kind.Opaque)
def meshgrid(tensors: list[Tensor], indexing: str | None = None) -> tuple[Tensor, ...]:
    """`meshgrid` of a list."""


@private(name="_cartesian_prod", cpp_name="cartesian_prod", kind=Kind.Opaque)
def cartesian_prod(tensors: list[Tensor]) -> Tensor:
    """`cartesian_prod` of a list."""


@arranging(name="tensor_split", kind=Kind.ReadsData, linear=("input",), checks_devices=True)
def split_as_told(
    input: Tensor, tensor_indices_or_sections: Tensor, dim: int = 0
) -> tuple[Tensor, ...]:
    """Views along `dim`: so many of nearly equal length, or those between the given positions."""


@arranging(kind=Kind.Along, linear=("input",))
def tensor_split(input: Tensor, sections: int, dim: Dim = 0) -> tuple[Tensor, ...]: ...


@arranging(name="tensor_split", cpp_name="tensor_split_at", kind=Kind.Along, linear=("input",))
def tensor_split_at(input: Tensor, indices: Ints, dim: Dim = 0) -> tuple[Tensor, ...]: ...


@private(name="_pad_with_input", cpp_name="pad_with_input", kind=Kind.Opaque, linear=("input",))
def pad_with_input(input: Tensor, pad: Ints, mode: str) -> Tensor:
    """`nn.functional.pad` in "reflect", "replicate" or "circular" mode."""


@resizing(name="_resize_nearest", cpp_name="resize_nearest")
def resize_nearest(input: Tensor, dim: Dim, length: int, step: float, exact: bool) -> Tensor:
    """`length` slices along `dim`, each the nearest to a position `step` on from the last."""


@private(
    name="_resize_planes_nearest",
    cpp_name="resize_planes_nearest",
    kind=Kind.Leading,
    rank=2,
    linear=("input",),
)
def resize_planes_nearest(
    input: Tensor, rows: int, row_step: float, columns: int, column_step: float, exact: bool
) -> Tensor:
    """The same along the last two dimensions."""


@resizing(name="_resize_filtered", cpp_name="resize_filtered")
def resize_filtered(
    input: Tensor,
    dim: Dim,
    length: int,
    step: float,
    radius: int,
    align_corners: bool,
    antialias: bool,
) -> Tensor:
    """The same through a filter: linear for a radius of 1, cubic for 2 and Lanczos's for 3."""


@resizing(name="_spread_by_weights", cpp_name="spread_by_weights", unmapped=("weights",))
def spread_by_weights(input: Tensor, dim: Dim, weights: Tensor) -> Tensor:
    """The one slice along `dim`, times each of the weights, which backward does not ask for."""


@private(
    name="_is_like_channels_last",
    cpp_name="is_like_channels_last",
    kind=Kind.Query,
    overridable=False,
)
def is_like_channels_last(input: Tensor) -> bool:
    """Whether the strides are ordered as for channels last, with or without gaps."""


@private(
    name="_with_tied_gradient", cpp_name="with_tied_gradient", kind=Kind.Leading, linear=("input",)
)
def with_tied_gradient(input: Tensor) -> Tensor:
    """A view of `input`, whose gradient has a derivative for `input` even where that is zero."""


@private(
    name="_tensordot",
    cpp_name="tensordot",
    lazy_bits=False,
    kind=Kind.Opaque,
    linear=("a",),
    factor="b",
)
def tensordot(a: Tensor, b: Tensor, dims_a: Ints, dims_b: Ints) -> Tensor:
    """`tensordot` over two lists of dimensions."""

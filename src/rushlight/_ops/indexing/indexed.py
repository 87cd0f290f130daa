"""Reading and writing the elements that index tensors and masks name."""

from __future__ import annotations

from functools import partial

from .._declare import (
    Autocast,
    Dim,
    Kind,
    Nested,
    Operand,
    Scalar,
    Tensor,
    native,
)

indexing = partial(native, checks_devices=True, lazy_bits=True, kind=Kind.Along)
indexing_method = partial(indexing, function=False)
private = partial(native, public=False, method=False)


@indexing(
    name="__getitem__",
    cpp_name="get_item",
    public=False,
    method=False,
    kind=Kind.Opaque,
    linear=("input",),
)
def get_item(input: Tensor, key: Nested) -> Tensor:
    """`input[key]`."""


@indexing(
    name="__setitem__",
    cpp_name="set_item",
    public=False,
    method=False,
    kind=Kind.Opaque,
    mutates=True,
    linear=("input", "value"),
)
def set_item(input: Tensor, key: Nested, value: object) -> None:
    """`input[key] = value`."""


@indexing(out="exact", out_apart_from=("input",), linear=("input",))
def gather(input: Tensor, dim: Dim, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """For each element of `index`, the element at its place, with its value as coordinate `dim`."""


@indexing(out="exact", out_apart_from=("index", "src"))
def scatter(
    input: Tensor, dim: Dim, index: Tensor, src: Tensor, *, reduce: str | None = None
) -> Tensor:
    """A copy with `src`, or a number, written where `gather` would read. The last write wins."""


@indexing(name="scatter", out="exact", out_apart_from=("index",))
def scatter_value(
    input: Tensor, dim: Dim, index: Tensor, value: Scalar, *, reduce: str | None = None
) -> Tensor: ...


@indexing_method()
def scatter_(
    input: Tensor, dim: Dim, index: Tensor, src: Tensor, *, reduce: str | None = None
) -> Tensor:
    """The in-place form of `scatter`."""


@indexing_method(name="scatter_")
def scatter_value_(
    input: Tensor, dim: Dim, index: Tensor, value: Scalar, *, reduce: str | None = None
) -> Tensor: ...


@indexing(out="exact", out_apart_from=("index", "src"), linear=("input", "src"))
def scatter_add(input: Tensor, dim: Dim, index: Tensor, src: Tensor) -> Tensor:
    """A copy with `src` added where `gather` would read, in the order of the indices."""


@indexing_method(linear=("input", "src"))
def scatter_add_(input: Tensor, dim: Dim, index: Tensor, src: Tensor) -> Tensor:
    """The in-place form of `scatter_add`."""


@private(name="_scatter_combine", cpp_name="scatter_combine", checks_devices=True, kind=Kind.Along)
def scatter_combine(input: Tensor, dim: Dim, index: Tensor, src: Tensor, reduce: str) -> Tensor:
    """`scatter_reduce` by prod, amax or amin, with the input's elements included."""


@indexing(out="exact", out_apart_from=("input", "index"), unmapped=("index",), linear=("input",))
def index_select(input: Tensor, dim: Dim, index: Tensor) -> Tensor:
    """The slices along `dim` that the vector `index` lists."""


@indexing(
    out="exact", out_apart_from=("index", "source"), unmapped=("index",), linear=("input", "source")
)
def index_add(
    input: Tensor, dim: Dim, index: Tensor, source: Tensor, *, alpha: Scalar = 1
) -> Tensor:
    """A copy with `alpha` times slice `i` of `source` added to slice `index[i]` along `dim`."""


@indexing_method(unmapped=("index",), linear=("input", "source"))
def index_add_(
    input: Tensor, dim: Dim, index: Tensor, source: Tensor, *, alpha: Scalar = 1
) -> Tensor:
    """The in-place form of `index_add`."""


@indexing(
    out="exact",
    out_apart_from=("index", "source"),
    unmapped=("index",),
    linear=("input", "source"),
    autocast=Autocast.WIDEST,
)
def index_copy(input: Tensor, dim: Dim, index: Tensor, source: Tensor) -> Tensor:
    """A copy with slice `i` of `source` as slice `index[i]` along `dim`."""


@indexing_method(unmapped=("index",), linear=("input", "source"))
def index_copy_(input: Tensor, dim: Dim, index: Tensor, source: Tensor) -> Tensor:
    """The in-place form of `index_copy`."""


@indexing(unmapped=("index", "value"), linear=("input", "value"))
def index_fill(input: Tensor, dim: Dim, index: Tensor, value: Operand) -> Tensor:
    """A copy with the slices along `dim` that `index` lists set to one value."""


@indexing_method(unmapped=("index", "value"), linear=("input", "value"))
def index_fill_(input: Tensor, dim: Dim, index: Tensor, value: Operand) -> Tensor:
    """The in-place form of `index_fill`."""


@indexing(kind=Kind.Opaque, linear=("input", "values"))
def index_put(
    input: Tensor, indices: list[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """The out-of-place form of `index_put_`."""


@indexing(kind=Kind.Opaque, linear=("input", "values"))
def index_put_(
    input: Tensor, indices: list[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """`input[indices] = values`, or with `accumulate` a sum to which repeated indices all add."""


@native(out="exact", out_apart_from=("input", "mask"), kind=Kind.ReadsData, linear=("input",))
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """A vector of the elements where the bool `mask` is true. The two broadcast together."""


@indexing(out="exact", out_apart_from=("input", "index"), kind=Kind.Opaque, linear=("input",))
def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at these positions of the flattened input, in the shape of `index`."""


@indexing(out="exact", out_apart_from=("input",), linear=("input",))
def take_along_dim(input: Tensor, indices: Tensor, dim: Dim | None = None) -> Tensor:
    """`gather` with the other dimensions broadcast, or `take` as a vector if there is no `dim`."""


@indexing(method=False, kind=Kind.Opaque, linear=("weight",))
def embedding(
    weight: Tensor,
    indices: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The row of `weight` for each index. Row `padding_idx`, if not negative, gets no gradient."""


@private(kind=Kind.Opaque)
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A last dimension with a one at each class number. By default, the largest sets its size."""


@native(kind=Kind.ReadsData)
def argwhere(input: Tensor) -> Tensor:
    """A row of coordinates for each element that is not zero."""


@native(out="exact", out_apart_from=("input",), kind=Kind.ReadsData)
def nonzero(input: Tensor, *, as_tuple: bool = False) -> object:
    """`argwhere`, or with `as_tuple` a vector of coordinates for each dimension."""


@indexing(name="repeat_interleave", kind=Kind.ReadsData, linear=("input",))
def repeat_interleave_by_counts(
    input: Tensor, repeats: Tensor, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Each slice along `dim`, or each element, several times in a row.

    Given only the counts, the result is each position `i`, `repeats[i]` times.
    """


@indexing(linear=("input",))
def repeat_interleave(
    input: Tensor, repeats: int, dim: Dim | None = None, *, output_size: int | None = None
) -> Tensor: ...


@indexing(name="repeat_interleave", method=False, kind=Kind.ReadsData)
def repeated_positions(repeats: Tensor, *, output_size: int | None = None) -> Tensor: ...

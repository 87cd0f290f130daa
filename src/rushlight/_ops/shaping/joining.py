"""Joining tensors, and cutting one into views."""

from __future__ import annotations

from functools import partial

from .._declare import Dim, Ints, Kind, NewDim, Tensor, native

joining = partial(native, method=False, out=True, out_apart_from=("tensors",), lazy_bits=True)
cutting = partial(native, view=True, kind=Kind.Along)


@joining(aliases=("concat", "concatenate"), kind=Kind.Along, linear=("tensors",))
def cat(tensors: list[Tensor], dim: Dim = 0) -> Tensor:
    """The tensors end to end along `dim`. Their other sizes must agree."""


@joining(kind=Kind.Along, linear=("tensors",))
def stack(tensors: list[Tensor], dim: NewDim = 0) -> Tensor:
    """Tensors of one shape as the slices of a new dimension."""


@joining(kind=Kind.Opaque, linear=("tensors",))
def hstack(tensors: list[Tensor]) -> Tensor:
    """`cat` along the second dimension, or the only one of vectors."""


@joining(aliases=("row_stack",), kind=Kind.Opaque, linear=("tensors",))
def vstack(tensors: list[Tensor]) -> Tensor:
    """`cat` along the first dimension, with vectors as rows."""


@cutting(linear=("input",))
def unbind(input: Tensor, dim: Dim = 0) -> tuple[Tensor, ...]:
    """Every slice along `dim`, as views."""


@cutting(linear=("input",))
def split_with_sizes(input: Tensor, split_sizes: Ints, dim: Dim = 0) -> tuple[Tensor, ...]:
    """Views of these lengths along `dim`, which must add up to its size."""


# The function and the method name their arguments differently.
@cutting(method=False, linear=("tensor",))
def split(tensor: Tensor, split_size_or_sections: int, dim: Dim = 0) -> tuple[Tensor, ...]:
    """Views of one length along `dim`, the last perhaps shorter, or of each of several lengths."""


@cutting(
    name="split",
    method=False,
    expression="split_with_sizes(tensor, split_size_or_sections, dim)",
    cpp_name="split_sections",
    linear=("tensor",),
)
def split_sections(
    tensor: Tensor, split_size_or_sections: Ints, dim: Dim = 0
) -> tuple[Tensor, ...]: ...


@cutting(
    name="split",
    function=False,
    expression="split(input, split_size, dim)",
    cpp_name="split_method",
    linear=("input",),
)
def split_method(input: Tensor, split_size: int, dim: Dim = 0) -> tuple[Tensor, ...]:
    """Views of one length along `dim`, the last perhaps shorter, or of each of several lengths."""


@cutting(
    name="split",
    function=False,
    expression="split_with_sizes(input, split_size, dim)",
    cpp_name="split_sections_method",
    linear=("input",),
)
def split_sections_method(input: Tensor, split_size: Ints, dim: Dim = 0) -> tuple[Tensor, ...]: ...


@cutting(linear=("input",))
def chunk(input: Tensor, chunks: int, dim: Dim = 0) -> tuple[Tensor, ...]:
    """At most `chunks` views of one length along `dim`, the last perhaps shorter."""

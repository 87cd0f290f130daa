"""Views made of other views, in-place views, and copies with the elements moved."""

from __future__ import annotations

from functools import partial

from .._declare import (
    Dim,
    Dims,
    Ints,
    Kind,
    NewDim,
    Scalar,
    Shape,
    SpreadDims,
    Tensor,
    native,
)
from .._symbols import cpp

HEADERS = ["ops/shaping/rearranging.h"]

viewing = partial(native, view=True)
reshaping_in_place = partial(native, function=False, lazy_bits=True, kind=Kind.Memory)


@viewing(kind=Kind.Along, linear=("input",))
def unflatten(input: Tensor, dim: Dim, sizes: Ints) -> Tensor:
    """The view with `dim` divided into dimensions of these sizes, one of which may be -1."""


@viewing(aliases=("moveaxis",), kind=Kind.Along, linear=("input",))
def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor:
    """The view with some dimensions moved to new places, and the others in their order."""


@viewing(kind=Kind.Shape, linear=("input",))
def broadcast_to(input: Tensor, size: Shape) -> Tensor:
    """`expand`, as a function."""


@viewing(kind=Kind.Along, linear=("input",))
def swapdims(input: Tensor, dim0: Dim, dim1: Dim) -> Tensor:
    """Another name for `transpose`."""


@viewing(kind=Kind.Along, linear=("input",))
def swapaxes(input: Tensor, axis0: Dim, axis1: Dim) -> Tensor:
    """`transpose`, under NumPy's name."""


@viewing(kind=Kind.Opaque, linear=("input",))
def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector, which is a view if the input is contiguous."""


@viewing(function=False, kind=Kind.Along, linear=("input",))
def unfold(input: Tensor, dimension: Dim, size: int, step: int) -> Tensor:
    """The view of windows along a dimension, `step` apart, each as a last dimension of `size`."""


@viewing(
    name="_broadcast_tensors",
    cpp_name="broadcast_tensors",
    public=False,
    method=False,
    kind=Kind.Opaque,
    checks_devices=True,
)
def broadcast_tensors(tensors: list[Tensor]) -> tuple[Tensor, ...]:
    """The tensors, expanded to one shape."""


@reshaping_in_place(aliases=("swapdims_",))
def transpose_(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """The in-place form of `transpose`."""


@reshaping_in_place(expression="transpose_(input, axis0, axis1)")
def swapaxes_(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """The in-place form of `swapaxes`."""


@reshaping_in_place()
def t_(input: Tensor) -> Tensor:
    """The in-place form of `t`."""


@reshaping_in_place()
def squeeze_(input: Tensor, dim: Shape | None = None) -> Tensor:
    """The in-place form of `squeeze`."""


@reshaping_in_place()
def unsqueeze_(input: Tensor, dim: int) -> Tensor:
    """The in-place form of `unsqueeze`."""


@reshaping_in_place(function=True)
def as_strided_(
    input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    """The in-place form of `as_strided`."""


@native(kind=Kind.Along, linear=("input",))
def flip(input: Tensor, dims: SpreadDims) -> Tensor:
    """A copy with the order reversed along each of `dims`."""


flip.derivative(input=lambda grad, dims: grad.flip(dims))


@native(lazy_bits=True, kind=Kind.Along, linear=("input",))
def roll(input: Tensor, shifts: Ints, dims: Dims | None = None) -> Tensor:
    """A copy shifted circularly along `dims`, or as if flattened when there are none."""


@native(function=False, kind=Kind.Opaque, linear=("input",))
def repeat(input: Tensor, repeats: Shape) -> Tensor:
    """Copies of the whole tensor side by side, `repeats[d]` of them along dimension `d`."""


repeat.derivative(input=lambda grad, input, repeats: cpp.sum_of_tiles(grad, input.shape, repeats))


@native(kind=Kind.Opaque, linear=("input",))
def tile(input: Tensor, dims: Shape) -> Tensor:
    """`repeat`, with a count of one for the leading dimensions that `dims` leaves out."""


@native(out="exact", inplace=True, kind=Kind.Leading, rank=2, linear=("input",))
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros above a diagonal. A positive one is above the main diagonal."""


tril.derivative(input=lambda grad, diagonal: grad.tril(diagonal))


@native(out="exact", inplace=True, kind=Kind.Leading, rank=2, linear=("input",))
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros below a diagonal. A positive one is above the main diagonal."""


triu.derivative(input=lambda grad, diagonal: grad.triu(diagonal))


@native(lazy_bits=True, kind=Kind.Along, linear=("input",))
def diag_embed(input: Tensor, offset: int = 0, dim1: NewDim = -2, dim2: NewDim = -1) -> Tensor:
    """Square matrices in `dim1` and `dim2`, with the input's last dimension on a diagonal."""


diag_embed.derivative(input=lambda grad, offset, dim1, dim2: grad.diagonal(offset, dim1, dim2))


@native(out="exact", lazy_bits=True, kind=Kind.Opaque, linear=("input",))
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """The matrix with a vector on a diagonal, or a copy of that diagonal of a matrix."""


@native(method=False, lazy_bits=True, kind=Kind.Opaque)
def constant_pad_nd(input: Tensor, pad: Ints, value: Scalar = 0) -> Tensor:
    """Add `value` before and after each dimension, from the last. A negative amount crops."""


constant_pad_nd.derivative(input=lambda grad, pad: grad.constant_pad_nd(cpp.opposite_padding(pad)))

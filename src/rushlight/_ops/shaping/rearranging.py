"""Views made of other views, in-place views, and copies with the elements moved."""

from __future__ import annotations

from functools import partial

from .._declare import Ints, Meta, Scalar, Shape, Tensor, native
from .._symbols import cpp

HEADERS = ["ops/shaping/rearranging.h"]

viewing = partial(native, view=True)
reshaping_in_place = partial(native, function=False, meta=Meta.HANDLED, lazy_bits=True)


@viewing()
def unflatten(input: Tensor, dim: int, sizes: Ints) -> Tensor:
    """The view with `dim` divided into dimensions of these sizes, one of which may be -1."""


@viewing(aliases=("moveaxis",))
def movedim(input: Tensor, source: Ints, destination: Ints) -> Tensor:
    """The view with some dimensions moved to new places, and the others in their order."""


@viewing()
def broadcast_to(input: Tensor, size: Shape) -> Tensor:
    """`expand`, as a function."""


@viewing()
def swapdims(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Another name for `transpose`."""


@viewing()
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`transpose`, under NumPy's name."""


@viewing()
def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector, which is a view if the input is contiguous."""


@viewing(function=False)
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """The view of windows along a dimension, `step` apart, each as a last dimension of `size`."""


@viewing(name="_broadcast_tensors", cpp_name="broadcast_tensors", public=False, method=False)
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


@native()
def flip(input: Tensor, dims: Shape) -> Tensor:
    """A copy with the order reversed along each of `dims`."""


flip.derivative(input=lambda grad, dims: grad.flip(dims))


@native(meta=Meta.HANDLED, lazy_bits=True)
def roll(input: Tensor, shifts: Ints, dims: Ints | None = None) -> Tensor:
    """A copy shifted circularly along `dims`, or as if flattened when there are none."""


@native(function=False)
def repeat(input: Tensor, repeats: Shape) -> Tensor:
    """Copies of the whole tensor side by side, `repeats[d]` of them along dimension `d`."""


repeat.derivative(input=lambda grad, input, repeats: cpp.sum_of_tiles(grad, input.shape, repeats))


@native()
def tile(input: Tensor, dims: Shape) -> Tensor:
    """`repeat`, with a count of one for the leading dimensions that `dims` leaves out."""


@native(out="exact", inplace=True)
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros above a diagonal. A positive one is above the main diagonal."""


tril.derivative(input=lambda grad, diagonal: grad.tril(diagonal))


@native(out="exact", inplace=True)
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros below a diagonal. A positive one is above the main diagonal."""


triu.derivative(input=lambda grad, diagonal: grad.triu(diagonal))


@native(meta=Meta.HANDLED, lazy_bits=True)
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Square matrices in `dim1` and `dim2`, with the input's last dimension on a diagonal."""


diag_embed.derivative(input=lambda grad, offset, dim1, dim2: grad.diagonal(offset, dim1, dim2))


@native(out="exact", meta=Meta.HANDLED, lazy_bits=True)
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """The matrix with a vector on a diagonal, or a copy of that diagonal of a matrix."""


@native(method=False, meta=Meta.HANDLED, lazy_bits=True)
def constant_pad_nd(input: Tensor, pad: Ints, value: Scalar = 0) -> Tensor:
    """Add `value` before and after each dimension, from the last. A negative amount crops."""


constant_pad_nd.derivative(input=lambda grad, pad: grad.constant_pad_nd(cpp.opposite_padding(pad)))

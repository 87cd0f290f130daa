"""Tensors that share memory with another."""

from __future__ import annotations

from functools import partial

from .._declare import (
    Autocast,
    Dim,
    DType,
    Ints,
    Kind,
    MemoryFormat,
    NewDim,
    Shape,
    SpreadDims,
    Tensor,
    native,
)
from .._symbols import cpp

HEADERS = ["ops/views/views.h"]

viewing = partial(native, view=True)
viewing_method = partial(viewing, function=False)
internal_view = partial(viewing, function=False, method=False)


@viewing(kind=Kind.Along, linear=("input",))
def select(input: Tensor, dim: Dim, index: int) -> Tensor:
    """The slice at `index` along `dim`, without that dimension."""


select.derivative(
    input=lambda grad, input, dim, index: cpp.select_backward(grad, input.shape, dim, index)
)


@internal_view(kind=Kind.Along, linear=("input",))
def slice(input: Tensor, dim: Dim, start: int, end: int, step: int = 1) -> Tensor:
    """`start:end:step` along `dim`, with the bounds clamped as Python does."""


slice.derivative(
    input=lambda grad, input, dim, start, end, step: cpp.slice_backward(
        grad, input.shape, dim, start, end, step
    )
)


@viewing(kind=Kind.Along, linear=("input",))
def narrow(input: Tensor, dim: Dim, start: int, length: int) -> Tensor:
    """`length` slices along `dim`, from `start`."""


@viewing(name="narrow", kind=Kind.ReadsData, linear=("input",))
def narrow_from_tensor(input: Tensor, dim: int, start: Tensor, length: int) -> Tensor: ...


@viewing(kind=Kind.Along, linear=("input",))
def transpose(input: Tensor, dim0: Dim, dim1: Dim) -> Tensor:
    """The view with two dimensions exchanged."""


transpose.derivative(input=lambda grad, dim0, dim1: grad.transpose(dim0, dim1))


@viewing(kind=Kind.Opaque, linear=("input",))
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix. A vector or a number stays as it is."""


t.derivative(input=lambda grad: grad.t())


@viewing(kind=Kind.Opaque, linear=("input",))
def permute(input: Tensor, dims: Shape) -> Tensor:
    """The view whose dimension `i` is the input's `dims[i]`."""


permute.derivative(input=lambda grad, dims: grad.permute(cpp.inverse_permutation(dims)))


@viewing_method(
    name="T", cpp_name="reverse_dims", is_property=True, kind=Kind.Opaque, linear=("input",)
)
def reverse_dims(input: Tensor) -> Tensor:
    """The view with the dimensions in reverse order."""


@viewing_method(
    name="mT",
    cpp_name="matrix_transpose",
    is_property=True,
    kind=Kind.Leading,
    rank=2,
    linear=("input",),
)
def matrix_transpose(input: Tensor) -> Tensor:
    """The view with the last two dimensions exchanged."""


@viewing_method(
    name="H", cpp_name="hermitian", is_property=True, kind=Kind.Opaque, linear=("input",)
)
def hermitian(input: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""


@viewing(kind=Kind.Leading, rank=2, linear=("input",))
def adjoint(input: Tensor) -> Tensor:
    """The conjugate view with the last two dimensions exchanged."""


@viewing_method(
    is_property=True, expression="adjoint(input)", kind=Kind.Leading, rank=2, linear=("input",)
)
def mH(input: Tensor) -> Tensor:
    """The conjugate view with the last two dimensions exchanged."""


@viewing_method(kind=Kind.Shape, linear=("input",))
def expand(input: Tensor, size: Shape, *, implicit: bool = False) -> Tensor:
    """The view that repeats dimensions of one element, and adds leading ones. -1 keeps a size."""


expand.derivative(input=lambda grad: grad)


@viewing_method(kind=Kind.Opaque, linear=("input",))
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of `other`."""


@viewing(kind=Kind.Along, linear=("input",))
def diagonal(input: Tensor, offset: int = 0, dim1: Dim = 0, dim2: Dim = 1) -> Tensor:
    """The diagonal of two dimensions, as the last one. A positive offset is above the main one."""


diagonal.derivative(
    input=lambda grad, input, offset, dim1, dim2: cpp.diagonal_backward(
        grad, input.shape, offset, dim1, dim2
    )
)


@viewing(kind=Kind.Opaque)
def as_strided(
    input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    """Any view of the input's storage that stays inside it."""


@internal_view(node_name="AliasBackward0", kind=Kind.Leading, linear=("input",))
def view_of(input: Tensor) -> Tensor:
    """A view of all of the input."""


view_of.derivative(input=lambda grad: grad)


@viewing(kind=Kind.Leading, detaches=True)
def detach(input: Tensor) -> Tensor:
    """The same memory with no history. Writes to it still count as writes to the input."""


@viewing_method(kind=Kind.Shape, linear=("input",))
def view(input: Tensor, size: Shape) -> Tensor:
    """The same elements in another shape, or the same bytes as another dtype. It never copies."""


view.derivative(input=lambda grad, input: grad.reshape(input.shape))


@viewing_method(name="view", kind=Kind.Leading, rank=1, detaches=True)
def view_as_dtype(input: Tensor, dtype: DType) -> Tensor: ...


@viewing(kind=Kind.Shape, linear=("input",))
def reshape(input: Tensor, shape: Shape) -> Tensor:
    """The same elements in another shape: a view if the strides allow, else a copy."""


@viewing_method(kind=Kind.Opaque, linear=("input",))
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """`view` with the shape of `other`."""


@viewing_method(kind=Kind.Opaque, linear=("input",))
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape` to the shape of `other`."""


@viewing(kind=Kind.Along, linear=("input",))
def flatten(input: Tensor, start_dim: Dim = 0, end_dim: Dim = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim` into one."""


@viewing(kind=Kind.Along, linear=("input",))
def unsqueeze(input: Tensor, dim: NewDim) -> Tensor:
    """The view with a new dimension of one element at `dim`."""


unsqueeze.derivative(input=lambda grad, input: grad.reshape(input.shape))


@viewing(kind=Kind.Along, linear=("input",))
def squeeze(input: Tensor, dim: SpreadDims | None = None) -> Tensor:
    """The view without its dimensions of one element, or without those among `dim`."""


squeeze.derivative(input=lambda grad, input: grad.reshape(input.shape))


@viewing(method=False, kind=Kind.Leading, linear=("input",))
def view_as_real(input: Tensor) -> Tensor:
    """A complex tensor as a real one, with a last dimension for the two parts."""


view_as_real.derivative(input=lambda grad: grad.clone(MemoryFormat.Contiguous).view_as_complex())


@viewing(method=False, kind=Kind.Leading, rank=1, autocast=Autocast.FLOAT32)
def view_as_complex(input: Tensor) -> Tensor:
    """A real tensor whose last dimension is the two parts, as a complex one."""


view_as_complex.derivative(input=lambda grad: grad.view_as_real())


@internal_view(node_name="ConjBackward0", kind=Kind.Leading, linear=("input",))
def conjugate_view(input: Tensor) -> Tensor:
    """The view with the conjugate bit flipped."""


conjugate_view.derivative(input=lambda grad: grad.conj())


@viewing(
    name="_neg_view", cpp_name="negative_view", public=False, kind=Kind.Leading, linear=("input",)
)
def negative_view(input: Tensor) -> Tensor:
    """The view with the negative bit flipped."""


negative_view.derivative(input=lambda grad: -grad)


@viewing(kind=Kind.Leading, linear=("input",))
def conj(input: Tensor) -> Tensor:
    """The complex conjugate, as a view that is computed when it is used."""


@viewing(kind=Kind.Leading, linear=("input",))
def resolve_conj(input: Tensor) -> Tensor:
    """The tensor itself, or a computed copy if it is a conjugate view."""


@viewing(kind=Kind.Leading, linear=("input",))
def resolve_neg(input: Tensor) -> Tensor:
    """The tensor itself, or a computed copy if it is a negated view."""


@viewing(is_property=True, assignable=True, kind=Kind.Leading, linear=("input",))
def real(input: Tensor) -> Tensor:
    """The real parts, as a view."""


@viewing(is_property=True, assignable=True, kind=Kind.Leading, linear=("input",))
def imag(input: Tensor) -> Tensor:
    """The imaginary parts of a complex tensor, as a view."""

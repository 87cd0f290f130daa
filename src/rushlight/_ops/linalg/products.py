"""Products of matrices and vectors."""

from __future__ import annotations

from functools import partial

from .._declare import Autocast, Dim, Kind, Scalar, Tensor, native

product = partial(native, out="exact", kind=Kind.Opaque, linear=("input",))
matrix_product = partial(product, autocast=Autocast.LOWER)


@matrix_product(factor="other", checks_devices=True)
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product, broadcast over leading dimensions. A vector counts as a row or column."""


@matrix_product(factor="mat2", checks_devices=True)
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""


@product(factor="vec")
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""


@matrix_product(factor="mat2", checks_devices=True)
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two equally long batches of matrices."""


@product(factor="tensor")
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The sum of the products of two vectors' elements."""


@product(factor="other")
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """`dot` with the first vector conjugated."""


@native(out=True, aliases=("ger",), kind=Kind.Opaque, linear=("input",), factor="vec2")
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix whose element `i, j` is `input[i] * vec2[j]`."""


@matrix_product(inplace=True, linear=("mat1", "input"), factor="mat2")
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`. If `beta` is 0, NaN in `input` does not spread."""


@product(inplace=True, inplace_function=True, linear=("mat", "input"), factor="vec")
def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`addmm` for a matrix and a vector."""


@matrix_product(inplace=True, linear=("batch1", "input"), factor="batch2", checks_devices=True)
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`addmm` for two batches of matrices."""


@matrix_product(linear=("batch1", "input"), factor="batch2", checks_devices=True)
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`addmm` with the sum of the products of two batches of matrices."""


@native(function=False, kind=Kind.Opaque, checks_devices=True)
def addbmm_(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """The in-place form of `addbmm`. Unlike its kin, it resizes an input that was broadcast."""


@native(
    public=False,
    method=False,
    out="exact",
    kind=Kind.Leading,
    rank=1,
    unmapped=("weight", "bias"),
    linear=("input", "bias"),
    factor="weight",
    checks_devices=True,
    autocast=Autocast.LOWER,
)
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`."""


@native(out=True, kind=Kind.Opaque, linear=("input",), factor="other")
def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a copy of `other` for each element of `input`, scaled by it."""


@native(kind=Kind.Opaque, linear=("input",), autocast=Autocast.FLOAT32)
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""


@native(out="exact", kind=Kind.Along, linear=("input",), factor="other", checks_devices=True)
def cross(input: Tensor, other: Tensor, dim: Dim | None = None) -> Tensor:
    """The cross product along `dim`, or along the first dimension of three elements."""


@native(
    public=False,
    method=False,
    out="exact",
    kind=Kind.Along,
    linear=("input",),
    factor="other",
    checks_devices=True,
)
def linalg_cross(input: Tensor, other: Tensor, *, dim: Dim = -1) -> Tensor:
    """The cross product of the vectors along `dim`. Other dimensions broadcast."""


@native(name="_einsum", cpp_name="einsum", public=False, method=False, kind=Kind.Opaque)
def einsum(equation: str, operands: list[Tensor]) -> Tensor:
    """`einsum` with its operands in a list."""

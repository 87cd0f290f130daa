"""Sums of products over chosen dimensions."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.define import composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


@composite(method=False)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output `k`, over the last dimension."""
    batch = input1.shape[:-1]
    sizes = (*input1.shape[-1:], *input2.shape[-1:])
    if weight.dim() != 3 or input2.shape[:-1] != batch or sizes != weight.shape[1:]:
        raise RuntimeError(
            f"bilinear: inputs of shapes {list(input1.shape)} and {list(input2.shape)} "
            f"do not fit a weight of shape {list(weight.shape)}"
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(
            f"bilinear: expected a bias of shape [{weight.shape[0]}], but got {list(bias.shape)}"
        )
    halfway = _C.linear(input2, weight.flatten(0, 1)).view(*batch, *weight.shape[:2])
    result = (halfway @ input1.unsqueeze(-1)).squeeze(-1)
    return result if bias is None else result + bias


def _subscripts(numbers: Sequence[Any]) -> str:
    for number in numbers:
        if number is not ... and not (isinstance(number, int) and 0 <= number < len(_LETTERS)):
            raise ValueError(f"einsum(): subscript {number!r} is not within the range [0, 52)")
    return "".join("..." if number is ... else _LETTERS[number] for number in numbers)


def _equation_of(args: tuple[Any, ...]) -> str:
    """For operands that are each followed by a list of numbers."""
    output = "->" + _subscripts(args[-1]) if len(args) % 2 else ""
    return ",".join(map(_subscripts, args[1::2])) + output


def _einsum_policy(*args: Any) -> str | None:
    """It is a matrix product if operands share a subscript that is summed over."""
    if len(args) < 2:
        return None
    equation = _equation_of(args) if isinstance(args[0], Tensor) else str(args[0])
    inputs, arrow, output = equation.partition("->")
    summed = set(inputs) - set(", " + (output if arrow else "."))
    terms = inputs.split(",")
    return "lower" if any(sum(each in term for term in terms) > 1 for each in summed) else None


@composite(method=False, autocast=_einsum_policy)
def einsum(*args: Any) -> Tensor:
    """Sums of products in Einstein's notation, as in `einsum("ij,jk->ik", a, b)`.

    Letters that the output lacks are summed over. Without "->", the output has those that appear
    once, in alphabetical order. The operands may be in one list. Alternatively each is followed
    by a list of numbers in place of letters, and the output's list comes last.
    """
    if len(args) < 2:
        raise ValueError("einsum(): needs an equation and an operand, or an operand and a list")
    if isinstance(args[0], Tensor):
        return _C._einsum(_equation_of(args), args[:-1:2])
    is_listed = len(args) == 2 and isinstance(args[1], (tuple, list))
    return _C._einsum(args[0], args[1] if is_listed else args[1:])


def _tensordot_policy(a: Tensor, b: Tensor, dims: Any = 2, out: None = None) -> str | None:
    """As `dot` is, a product that leaves one number is not narrowed."""
    dims = dims.tolist() if isinstance(dims, Tensor) else dims
    first = dims[0] if isinstance(dims, tuple | list) else dims
    return (
        "lower"
        if (first if isinstance(first, int) else len(first)) < max(a.dim(), b.dim())
        else None
    )


@composite(method=False, out="exact", autocast=_tensordot_policy)
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Contract the last `dims` dimensions of `a` with the first of `b`, or those in two lists."""
    if isinstance(dims, Tensor):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()
    if isinstance(dims, int):
        if not 0 <= dims <= min(a.dim(), b.dim()):
            raise RuntimeError(f"tensordot: dims={dims} does not fit ranks {a.dim()} and {b.dim()}")
        dims = range(-dims, 0), range(dims)
    if not isinstance(dims, (tuple, list)) or len(dims) != 2:
        raise RuntimeError(f"tensordot: dims must be an int or two equally long lists, not {dims}")
    return _C._tensordot(a, b, [*dims[0]], [*dims[1]])


@composite(
    out="exact",
    autocast=lambda input, other, out=None: "parts" if max(input.dim(), other.dim()) > 1 else None,
)
def inner(input: Tensor, other: Tensor) -> Tensor:
    """The dot product of each vector along the last dimension of `input` with each of `other`."""
    if input.dim() == 0 or other.dim() == 0:
        return input * other
    if input.shape[-1] != other.shape[-1]:
        raise RuntimeError(
            f"inner: the last dimensions of {list(input.shape)} and {list(other.shape)} must match"
        )
    return input @ other.t() if other.dim() <= 2 else tensordot(input, other, ([-1], [-1]))


@composite(out=True, inplace=True)
def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: complex = 1, alpha: complex = 1
) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`. A `beta` of 0 hides NaN in `input`."""
    dtype = _C.promote_types(input.dtype, _C.promote_types(vec1.dtype, vec2.dtype))
    product = _C.outer(vec1.to(dtype), vec2.to(dtype))
    input = input.to(dtype).expand(product.shape)
    is_integral = not (dtype.is_floating_point or dtype.is_complex)
    if is_integral and not (isinstance(beta, int) and isinstance(alpha, int)):
        raise RuntimeError(f"addr: for {dtype}, beta={beta} and alpha={alpha} must be integers")
    zeros = _C.zeros_like(product)
    # Selecting nothing drops NaN, and still gives the input a gradient of zero.
    kept = input.where(zeros.bool(), zeros) if beta == 0 else input
    return zeros.add(kept, alpha=beta).add(product, alpha=alpha)


@composite(method=False, autocast="lower")
def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """`conv1d` for an input of shape `(time, batch, in)` and a weight of `(kernel, in, out)`."""
    result = _C.conv1d(input.permute(1, 2, 0), weight.permute(2, 1, 0), bias, padding=pad)
    return result.permute(2, 0, 1).contiguous()

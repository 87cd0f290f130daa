"""Broadcasting, ranks, and the rarer ways to join, cut and turn tensors."""

from __future__ import annotations

from ... import _C
from ..._C import Size, Tensor
from ..._core.define import composite
from .._shared import check_tensors, spread_or_listed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

# From this many elements, saving `block_diag` a pass repays the checks that allow it.
_MANY_ELEMENTS = 4096


@composite(method=False)
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """The tensors, expanded to one shape."""
    return _C._broadcast_tensors(tensors)


@composite(method=False)
def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that tensors of these shapes would broadcast to."""
    if (usual := _C._broadcast_sizes(shapes)) is not None:
        return usual
    result: list[int] = []
    for shape in shapes:
        sizes = (shape,) if isinstance(shape, int) else shape
        if not isinstance(sizes, tuple | list):
            raise RuntimeError(f"broadcast_shapes: {shape!r} is not an int or a tuple of ints")
        result[:0] = [1] * (len(sizes) - len(result))
        for dim, size in enumerate(sizes, len(result) - len(sizes)):
            if size < 0:
                raise ValueError(f"broadcast_shapes: {shape} has a negative size")
            if result[dim] == 1:
                result[dim] = size
            elif size not in (1, result[dim]):
                raise RuntimeError(f"broadcast_shapes: {shapes} cannot be broadcast to one shape")
    return Size(result)


@composite(name="__reversed__", function=False)
def reverse_rows(input: Tensor) -> Tensor:
    """A copy with the first dimension in reverse order."""
    return input.flip(0) if input.dim() else input


@composite(name="__contains__", function=False)
def contains(input: Tensor, element: Tensor | complex) -> bool:
    """Whether any element equals `element`, which is broadcast."""
    if not isinstance(element, complex) and not hasattr(element, "__float__"):
        raise RuntimeError(
            f"Tensor.__contains__ only supports Tensor or scalar, but got {type(element)}"
        )
    return bool((input == element).any())


def _as_1d(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() else tensor.view(1)


def _as_2d(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() >= 2 else _as_1d(tensor).unsqueeze(0)


def _as_3d(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() >= 3 else _as_2d(tensor).unsqueeze(-1)


def _raise_ranks(operation: str, change: Callable[[Tensor], Tensor], tensors: Sequence[Any]) -> Any:
    if len(tensors) == 1 and isinstance(tensors[0], Tensor):
        return change(tensors[0])
    listed = spread_or_listed(tensors)
    check_tensors(operation, *listed)
    return tuple(map(change, listed))


@composite(method=False)
def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor, with a number as a vector."""
    return _raise_ranks("atleast_1d", _as_1d, tensors)


@composite(method=False)
def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor, with a number or a vector as a row."""
    return _raise_ranks("atleast_2d", _as_2d, tensors)


@composite(method=False)
def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """`atleast_2d`, with a last dimension of one element added to each matrix."""
    return _raise_ranks("atleast_3d", _as_3d, tensors)


def _check_joinable(operation: str, tensors: Sequence[Tensor]) -> None:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{operation}(): expected a list of tensors, not {type(tensors).__name__}")
    if not tensors:
        raise RuntimeError(f"{operation} expects a non-empty TensorList")
    check_tensors(operation, *tensors)


@composite(method=False, out=True)
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """`cat` along the third dimension, after `atleast_3d`."""
    _check_joinable("dstack", tensors)
    return _C.cat([_as_3d(tensor) for tensor in tensors], 2)


@composite(method=False, out=True)
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """`cat` along the second dimension, with vectors as columns."""
    _check_joinable("column_stack", tensors)
    return _C.cat(
        [each if each.dim() > 1 else each.reshape(each.numel(), 1) for each in tensors], 1
    )


def _are_alike_and_unrecorded(tensors: Sequence[Tensor]) -> bool:
    if _C.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        return False
    return len({(tensor.dtype, tensor.device) for tensor in tensors}) == 1


def _between_zeros(block: Tensor, widths: tuple[int, int]) -> Tensor:
    """Padding whose gradient is a view."""
    left, right = (block.new_zeros(()).expand(len(block), width) for width in widths)
    return _C.cat([left, block, right], 1)


def _blocks_in_place(blocks: Sequence[Tensor]) -> Tensor:
    shapes = [block.shape for block in blocks]
    result = blocks[0].new_zeros([sum(sizes) for sizes in zip(*shapes, strict=True)])
    top = left = 0
    for block in blocks:
        height, width = block.shape
        result[top : top + height, left : left + width] = block
        top, left = top + height, left + width
    return result


@composite(method=False)
def block_diag(*tensors: Tensor) -> Tensor:
    """The matrix with these blocks along its diagonal, and zeros elsewhere."""
    check_tensors("block_diag", *tensors)
    if not tensors:
        return _C.empty(1, 0)
    if any(tensor.dim() > 2 for tensor in tensors):
        shapes = [list(tensor.shape) for tensor in tensors]
        raise RuntimeError(f"block_diag: blocks have at most 2 dimensions, but got shapes {shapes}")
    blocks = [_as_2d(tensor) for tensor in tensors]
    is_large = sum(map(Tensor.numel, blocks)) >= _MANY_ELEMENTS
    if is_large and _are_alike_and_unrecorded(blocks):
        return _blocks_in_place(blocks)
    # The derivative of each write in place would cost a pass over the whole result.
    left, right = 0, sum(block.size(1) for block in blocks)
    bands = []
    for block in blocks:
        right -= block.size(1)
        bands.append((_between_zeros if is_large else _C.constant_pad_nd)(block, (left, right)))
        left += block.size(1)
    return _C.cat(bands)


@composite()
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """The matrix with the flattened input on a diagonal."""
    return _C.diag_embed(_C.flatten(input), offset)


def _only_cuts(operation: str, *spellings: object) -> Any:
    given = [cuts for cuts in spellings if cuts is not None]
    if len(given) != 1:
        raise TypeError(f"{operation}() takes either a number of sections or a list of indices")
    return given[0]


def _split_evenly(
    operation: str, input: Tensor, cuts: int | Sequence[int], dim: int
) -> tuple[Tensor, ...]:
    if input.dim() <= dim:
        raise RuntimeError(f"{operation}: shape {list(input.shape)} has no dimension {dim} to cut")
    if isinstance(cuts, int) and (cuts == 0 or input.size(dim) % cuts):
        raise RuntimeError(
            f"{operation}: the size {input.size(dim)} of dimension {dim} is not divisible by {cuts}"
        )
    return _C.tensor_split(input, cuts, dim)


@composite()
def hsplit(
    input: Tensor,
    indices_or_sections: int | Sequence[int] | None = None,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """`tensor_split` along the second dimension, or a vector's only one. Sections are equal."""
    cuts = _only_cuts("hsplit", indices_or_sections, sections, indices)
    return _split_evenly("hsplit", input, cuts, int(input.dim() > 1))


@composite()
def vsplit(
    input: Tensor,
    indices_or_sections: int | Sequence[int] | None = None,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """`tensor_split` along the first of at least two dimensions. Sections are equal."""
    _check_rank("vsplit", input, 2)
    cuts = _only_cuts("vsplit", indices_or_sections, sections, indices)
    return _split_evenly("vsplit", input, cuts, 0)


@composite()
def dsplit(
    input: Tensor,
    indices_or_sections: int | Sequence[int] | None = None,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """`tensor_split` along the third dimension. Sections are equal."""
    cuts = _only_cuts("dsplit", indices_or_sections, sections, indices)
    return _split_evenly("dsplit", input, cuts, 2)


@composite()
def unsafe_chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """`chunk`, as separate views that may each be written in place."""
    return _as_separate_views(input, _C.chunk(input.detach(), chunks, dim), dim)


@composite(aliases=("unsafe_split_with_sizes",))
def unsafe_split(
    input: Tensor, split_size: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """`split`, as separate views that may each be written in place."""
    return _as_separate_views(input, _C.split(input.detach(), split_size, dim), dim)


def _as_separate_views(input: Tensor, parts: Sequence[Tensor], dim: int) -> tuple[Tensor, ...]:
    views, start = [], 0
    for part in parts:
        views.append(input.narrow(dim, start, part.size(dim)))
        start += part.size(dim)
    return tuple(views)


def _check_rank(operation: str, input: Tensor, least: int) -> None:
    if input.dim() < least:
        raise RuntimeError(
            f"{operation}: Input must be >= {least}-d, but has shape {list(input.shape)}"
        )


@composite()
def fliplr(input: Tensor) -> Tensor:
    """A copy with the columns in reverse order."""
    _check_rank("fliplr", input, 2)
    return input.flip(1)


@composite()
def flipud(input: Tensor) -> Tensor:
    """A copy with the rows in reverse order."""
    _check_rank("flipud", input, 1)
    return input.flip(0)


@composite()
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """A copy turned by `k` right angles, from the first of `dims` towards the second."""
    _check_rank("rot90", input, 2)
    ndim = input.dim()
    in_range = len(dims) == 2 and all(-ndim <= dim < ndim for dim in dims)
    if not in_range or (dims[0] - dims[1]) % ndim == 0:
        raise RuntimeError(f"rot90: {dims} are not two different dimensions out of {ndim}")
    flipped = [(), dims[1:], dims, dims[:1]]
    turned = input.flip(flipped[k % 4])
    return turned.transpose(*dims) if k % 2 else turned

"""Broadcasting, and the parts of the sequence protocol that need no speed."""

from __future__ import annotations

from ... import _C
from ..._C import Size, Tensor
from .._define import composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


@composite(method=False)
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """The tensors, expanded to one shape."""
    return _C._broadcast_tensors(tensors)


@composite(method=False)
def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that tensors of these shapes would broadcast to."""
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
    if not isinstance(element, Tensor | int | float | complex):
        raise RuntimeError(
            f"Tensor.__contains__ only supports Tensor or scalar, but got {type(element)}"
        )
    return bool((input == element).sum())

"""The `*_copy` forms of views, and the `*_scatter` operations that write to a view of a copy."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.constants import NAMED
from ..._core.define import composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

_CONTIGUOUS = NAMED["contiguous_format"]


def _define_copying_form(name: str, view: Callable[..., Any]) -> None:
    def copy_of_view(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return view(input, *args, **kwargs).clone(memory_format=_CONTIGUOUS)

    def copies_of_views(input: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        return tuple(part.clone(memory_format=_CONTIGUOUS) for part in view(input, *args, **kwargs))

    form = copies_of_views if name in ("split", "split_with_sizes", "unbind") else copy_of_view
    form.__doc__ = f"What `{name}` shows, in contiguous memory of its own."
    out: Any = True if name == "split" else "exact"
    composite(name=f"{name}_copy", method=False, out=out, autocast="parts")(form)


def _sliced(
    input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    input.size(dim)
    if step <= 0:
        raise RuntimeError(f"slice step must be positive, not {step}")
    return input[(slice(None),) * (dim % input.dim()) + (slice(start, end, step),)]


def _viewed(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    # A copy can have any shape, though the input's strides may allow no such view.
    return input.contiguous().view(*args, **kwargs)


for _name in (
    "as_strided", "detach", "diagonal", "expand", "permute", "select", "split",
    "split_with_sizes", "squeeze", "t", "transpose", "unbind", "unfold", "unsqueeze",
):  # fmt: skip
    _define_copying_form(_name, getattr(Tensor, _name))
_define_copying_form("view", _viewed)
_define_copying_form("alias", lambda input: input[...])
_define_copying_form("slice", _sliced)
_define_copying_form("view_as_real", _C.view_as_real)
_define_copying_form("view_as_complex", _C.view_as_complex)


@composite(out="exact")
def narrow_copy(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """What `narrow` shows, in contiguous memory of its own."""
    if dim >= input.dim():
        raise RuntimeError(f"narrow_copy: shape {list(input.shape)} has no dimension {dim}")
    return _C.narrow(input, dim, start, length).clone(memory_format=_CONTIGUOUS)


def _overwrite(operation: str, part: Tensor, src: Tensor) -> None:
    if part.shape != src.shape:
        raise RuntimeError(
            f"{operation}: src has shape {list(src.shape)}, "
            f"but the part that it replaces has {list(part.shape)}"
        )
    part.copy_(src)


@composite()
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` in place of `select(dim, index)`."""
    result = _C.clone(input)
    _overwrite("select_scatter", result.select(dim, index), src)
    return result


@composite(out="exact")
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """A copy with `src` in place of `start:end:step` along `dim`."""
    result = _C.clone(input)
    _overwrite("slice_scatter", _sliced(result, dim, start, end, step), src)
    return result


@composite()
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """A copy with `src` in place of `diagonal(offset, dim1, dim2)`."""
    result = _C.clone(input)
    _overwrite("diagonal_scatter", result.diagonal(offset, dim1, dim2), src)
    return result


def _reach(tensor: Tensor) -> int:
    """How many elements of its storage there are, up to the last one that it shows."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((size - 1) * stride for size, stride in steps)
    return last + 1 if tensor.numel() else 0


@composite()
def as_strided_scatter(
    input: Tensor,
    src: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    storage_offset: int | None = None,
) -> Tensor:
    """A copy with `src` in place of `as_strided(size, stride, storage_offset)`."""
    if 0 in input.stride():
        input = input.contiguous()
    start = input.storage_offset()
    window = input.as_strided(size, stride, start if storage_offset is None else storage_offset)
    memory = input.as_strided((max(_reach(input), _reach(window)),), (1,), 0).clone()
    part = memory.as_strided(size, stride, window.storage_offset())
    _overwrite("as_strided_scatter", part, src)
    return memory.as_strided(input.shape, input.stride(), start)


@composite(function=False)
def fill_diagonal_(input: Tensor, fill_value: complex, wrap: bool = False) -> Tensor:
    """Set the main diagonal. With `wrap`, it starts again after each square of a tall matrix."""
    shape = input.shape
    if len(shape) < 2 or (len(shape) > 2 and len(set(shape)) > 1):
        raise RuntimeError(
            f"fill_diagonal_ needs a matrix or a tensor with equal sizes, not shape {list(shape)}"
        )
    if wrap and len(shape) == 2 and shape[0] > shape[1]:
        period = shape[1] + 1
        count = shape[0] // period
        squares = input[: count * period].unflatten(0, (count, period))
        squares.diagonal(0, 1, 2).fill_(fill_value)
        input[count * period :].diagonal().fill_(fill_value)
        return input
    diagonal = input
    while diagonal.dim() > 1:
        diagonal = diagonal.diagonal()
    diagonal.fill_(fill_value)
    return input

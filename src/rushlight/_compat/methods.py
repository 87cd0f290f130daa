"""Methods that generic code calls on any tensor, and a few from PyTorch's early versions."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .._core.constants import NAMED, memory_format
from .._core.define import attach, composite
from ..storage import _STORAGE_TYPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .._core.constants import dtype as DType

method = composite(function=False)
_CHANNELS_LAST = {NAMED["channels_last"], NAMED["channels_last_3d"]}


@composite()
def is_signed(input: Tensor) -> bool:
    """Whether the dtype has negative values."""
    return input.dtype.is_signed


@composite()
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes are equal."""
    return input.shape == other.shape


@composite()
def is_distributed(input: Tensor) -> bool:
    """False: a tensor is on one machine."""
    return False


@composite(method=False, aliases=("dsmm",), out="exact", autocast="lower")
def spmm(input: Tensor, mat2: Tensor) -> Tensor:
    """`mm`, under the names that it once had for sparse operands."""
    return input.mm(mat2)


@composite(method=False)
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """The powers of a vector from `N - 1` down to 0, as columns; or upwards if `increasing`."""
    if x.dim() != 1 or (N is not None and N < 0):
        raise RuntimeError(f"vander: expected a vector and N >= 0, not {list(x.shape)} and {N}")
    count = len(x) if N is None else N
    factors = _C.cat([x.new_ones(len(x), 1), x.unsqueeze(1).expand(-1, max(count - 1, 0))], 1)
    powers = factors[:, :count].cumprod(1)
    return powers if increasing else powers.flip(1)


@method
def const_data_ptr(input: Tensor) -> int:
    """`data_ptr`, for reading."""
    return input.data_ptr()


@method
def storage_type(input: Tensor) -> type:
    """`FloatStorage` or its counterpart for this dtype."""
    if input.dtype not in _STORAGE_TYPES:
        raise RuntimeError(f"storage_type: {input.dtype} has no storage class")
    return _STORAGE_TYPES[input.dtype]


@method
def dense_dim(input: Tensor) -> int:
    """The number of dense dimensions: all of them."""
    return input.dim()


@method
def sparse_dim(input: Tensor) -> int:
    """The number of sparse dimensions: 0."""
    return 0


@method
def to_dense(input: Tensor, dtype: DType | None = None, *, masked_grad: bool = True) -> Tensor:
    """The tensor itself, or cast to `dtype`. `masked_grad` concerns only sparse tensors."""
    return input.to(dtype=dtype)


def _order_in_format(input: Tensor, formats: bool | list[memory_format]) -> tuple[int, ...] | None:
    """The order of the one format that `input` is in. With none, raises if there is a choice."""
    if formats is True:
        formats = []
    if not isinstance(formats, list) or not all(isinstance(f, memory_format) for f in formats):
        raise TypeError(
            f"dim_order: ambiguity_check takes a bool or a list of formats, not {formats!r}"
        )
    fitting = {each for each in formats if input.is_contiguous(memory_format=each)}
    if len(fitting) == 1:
        dims = range(input.dim())
        return (0, *dims[2:], 1) if fitting <= _CHANNELS_LAST else tuple(dims)
    strides = input.stride()
    if 1 in input.shape or 0 in strides or len(set(strides)) < len(strides):
        raise RuntimeError(
            f"dim_order: a tensor of shape {list(input.shape)} and strides {list(strides)} does "
            "not have unique dim order"
        )
    return None


@method
def dim_order(
    input: Tensor, *, ambiguity_check: bool | list[memory_format] = False
) -> tuple[int, ...]:
    """The dimensions from the outermost in memory to the innermost.

    Dimensions of one element fit anywhere, and may be placed otherwise than in PyTorch. With
    `ambiguity_check` it raises if there is a choice, unless a list of formats settles that.
    """
    if ambiguity_check is not False and (order := _order_in_format(input, ambiguity_check)):
        return order
    strides, sizes = input.stride(), input.shape
    # Where dimensions of one element leave a choice, only exactly channels-last strides are so.
    is_channels_last = input.dim() in (4, 5) and strides[1] == 1 and strides[-1] == sizes[1]
    if input.is_contiguous() and not (is_channels_last and input.shape[2:].numel() > 1):
        return tuple(range(input.dim()))
    # A broadcast dimension has no place in memory, and keeps its own in the order.
    placed = [dim for dim in range(input.dim()) if strides[dim] != 0]
    ordered = iter(sorted(placed, key=lambda dim: (-strides[dim], -sizes[dim])))
    return tuple(next(ordered) if dim in placed else dim for dim in range(input.dim()))


@method
def module_load(input: Tensor, other: Tensor, assign: bool = False) -> Tensor:
    """What a module's tensor becomes on loading `other`: that, or this with its values."""
    return (other if assign else input.copy_(other)).detach()


@method
def resize(input: Tensor, *sizes: int) -> Tensor:
    """`reshape`, under its old name."""
    return input.reshape(*sizes)


@method
def resize_as(input: Tensor, tensor: Tensor) -> Tensor:
    """`reshape_as`, under its old name."""
    return input.reshape_as(tensor)


def _map_in_place(
    name: str, callable: Callable[..., Any], target: Tensor, *others: Tensor
) -> Tensor:
    if any(tensor.requires_grad for tensor in (target, *others)):
        raise RuntimeError(f"Can't call {name}() on a tensor that requires grad; detach() it first")
    if any(other.dtype is not target.dtype for other in others):
        raise TypeError(f"{name}: every tensor must have the dtype {target.dtype}")
    columns = [tensor.expand_as(target).flatten().tolist() for tensor in (target, *others)]
    results = _C.tensor(list(map(callable, *columns)), dtype=target.dtype)
    if results.dim() != 1:
        raise TypeError(f"{name}: the function must return a number, not a sequence")
    return target.copy_(results.view(target.shape))


@method
def apply_(input: Tensor, callable: Callable[..., Any]) -> Tensor:
    """Replace each element by a Python function of it."""
    return _map_in_place("apply_", callable, input)


@method
def map_(input: Tensor, tensor: Tensor, callable: Callable[..., Any]) -> Tensor:
    """Replace each element by a Python function of it and its counterpart in `tensor`."""
    return _map_in_place("map_", callable, input, tensor)


@method
def map2_(input: Tensor, x: Tensor, y: Tensor, callable: Callable[..., Any]) -> Tensor:
    """`map_` with two other tensors."""
    return _map_in_place("map2_", callable, input, x, y)


def _grad_dtype(self: Tensor) -> DType:
    """The dtype of `grad`: the tensor's own."""
    return self.dtype


attach(Tensor, name=None, volatile=False, grad_dtype=property(_grad_dtype))

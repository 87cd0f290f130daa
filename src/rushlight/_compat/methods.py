"""Methods that ask about features which Rushlight lacks, and some from early PyTorch."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .._core.define import attach, composite
from ..storage import _STORAGE_TYPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .._core.constants import dtype as DType

method = composite(function=False)


@composite()
def is_distributed(input: Tensor) -> bool:
    """False: a tensor is on one machine."""
    return False


@composite(method=False, aliases=("dsmm",), out="exact", autocast="lower")
def spmm(input: Tensor, mat2: Tensor) -> Tensor:
    """`mm`, under the names that it once had for sparse operands."""
    return input.mm(mat2)


@method
def storage_type(input: Tensor) -> type:
    """`FloatStorage` or its counterpart for this dtype."""
    if input.dtype not in _STORAGE_TYPES:
        raise RuntimeError(f"storage_type: {input.dtype} has no storage class")
    return _STORAGE_TYPES[input.dtype]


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

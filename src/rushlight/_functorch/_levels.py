"""`_C._functorch`: the running transforms by number, and the batches inside their tensors.

`grad` and its kin have no level here. They run ordinary autograd on ordinary tensors.
"""

from __future__ import annotations

import enum
import itertools
import weakref
from typing import Any, NamedTuple

from .. import _C
from .._C import Tensor
from .._dispatch.batching.level import BatchLevel
from .._dispatch.functionalization import Functionalization
from .._dispatch.tangents.level import DualLevel

__all__ = [
    "CInterpreter", "TransformType", "_add_batch_dim", "_remove_batch_dim", "_unwrap_batched",
    "current_level", "get_dynamic_layer_stack_depth", "get_interpreter_stack", "get_unwrapped",
    "is_batchedtensor", "is_dead_tensor_wrapper", "is_functionaltensor",
    "is_functorch_wrapped_tensor", "is_gradtrackingtensor", "is_legacy_batchedtensor",
    "maybe_current_level", "maybe_get_bdim", "maybe_get_level", "peek_interpreter_stack",
    "unwrap_if_dead",
]  # fmt: skip


class TransformType(enum.Enum):
    """The kinds of level."""

    Torch = 0
    Vmap = 1
    Grad = 2
    Jvp = 3
    Functionalize = 4


_TYPES = {
    BatchLevel: TransformType.Vmap,
    DualLevel: TransformType.Jvp,
    Functionalization: TransformType.Functionalize,
}
_counter = itertools.count(1)
_by_number: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def number_of(level: Any) -> int:
    """A number that no other level has, or ever had."""
    if "number" not in vars(level):
        level.number = next(_counter)
        _by_number[level.number] = level
    return int(level.number)


def _running() -> list[Any]:
    """This thread's levels, from the outermost."""
    return [handler for handler in _C._handlers() if type(handler) in _TYPES]


def _batch_level(number: int) -> BatchLevel:
    level = _by_number.get(number)
    if type(level) is not BatchLevel or level not in _running():
        raise RuntimeError(f"no vmap is running at level {number}")
    return level


class CInterpreter(NamedTuple):
    """One running transform."""

    handler: Any

    def key(self) -> TransformType:
        """Its kind."""
        return _TYPES[type(self.handler)]

    def level(self) -> int:
        """Its number."""
        return number_of(self.handler)


def get_interpreter_stack() -> list[CInterpreter] | None:
    """The running transforms from the outermost, or None if there are none."""
    return [CInterpreter(level) for level in _running()] or None


def peek_interpreter_stack() -> CInterpreter | None:
    """The innermost running transform."""
    stack = get_interpreter_stack()
    return stack[-1] if stack else None


def get_dynamic_layer_stack_depth() -> int:
    """How many transforms are running."""
    return len(_running())


def maybe_current_level() -> int | None:
    """The number of the innermost running transform."""
    innermost = peek_interpreter_stack()
    return None if innermost is None else innermost.level()


def current_level() -> int:
    """`maybe_current_level`, inside a transform."""
    if (number := maybe_current_level()) is None:
        raise RuntimeError("current_level: no transform is running")
    return number


def is_batchedtensor(tensor: Tensor) -> bool:
    """Whether the tensor stands for all the samples of a `vmap`."""
    return isinstance(tensor._payload, Tensor)


def is_functorch_wrapped_tensor(tensor: Tensor) -> bool:
    """Whether the tensor is batched or has a tangent."""
    duals = (level for level in _running() if type(level) is DualLevel)
    return is_batchedtensor(tensor) or any(each.tangent_of(tensor) is not None for each in duals)


def is_gradtrackingtensor(tensor: Tensor) -> bool:
    """False: batches are the only wrappers."""
    return False


is_dead_tensor_wrapper = is_functionaltensor = is_legacy_batchedtensor = is_gradtrackingtensor


def unwrap_if_dead(tensor: Tensor) -> Tensor:
    """The tensor itself, as `is_dead_tensor_wrapper` says."""
    return tensor


def get_unwrapped(tensor: Tensor) -> Tensor:
    """The batch for which the tensor stands, or its value without the innermost tangent."""
    for level in reversed(_running()):
        if type(level) is DualLevel and level.tangent_of(tensor) is not None:
            return level.beneath(level.dual, tensor, None)
        if type(level) is BatchLevel and level.holds(tensor):
            return tensor._payload
    raise RuntimeError("get_unwrapped: no running transform has wrapped this tensor")


def maybe_get_bdim(tensor: Tensor) -> int:
    """Where `get_unwrapped` has the batch, which is first. -1 if there is none."""
    return 0 if is_batchedtensor(tensor) else -1


def maybe_get_level(tensor: Tensor) -> int:
    """The number of the `vmap` whose samples the tensor stands for, or -1."""
    holders = [each for each in _running() if type(each) is BatchLevel and each.holds(tensor)]
    return number_of(holders[0]) if holders else -1


def _add_batch_dim(tensor: Tensor, batch_dim: int, level: int) -> Tensor:
    """A tensor that stands for each slice along `batch_dim`."""
    found = _batch_level(level)
    batch = found.beneath(tensor.movedim, batch_dim, 0) if batch_dim else tensor
    if batch.shape[:1] != (found.batch_size,):
        raise ValueError(f"vmap: a batch of {found.batch_size} is not in {list(tensor.shape)}")
    return found.wrap(batch)


def _remove_batch_dim(tensor: Tensor, level: int, batch_size: int, out_dim: int) -> Tensor:
    """The samples for which `tensor` stands, stacked along `out_dim`."""
    found = _batch_level(level)
    if batch_size != found.batch_size:
        raise ValueError(f"vmap: the batch has {found.batch_size} samples, not {batch_size}")
    return found.beneath(lambda: found.batch_of(tensor).movedim(0, out_dim))


def _unwrap_batched(tensor: Tensor, level: int) -> tuple[Tensor, int | None]:
    """The batch and its dimension, or the tensor and None if that level does not batch it."""
    return (tensor._payload, 0) if _batch_level(level).holds(tensor) else (tensor, None)

"""The graph itself: its edges, and hooks on what it saves."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from .. import _C
from .._C import Node, Tensor
from ._multi_hooks import register_multi_grad_hook

__all__ = [
    "GradientEdge",
    "Node",
    "allow_mutation_on_saved_tensors",
    "disable_saved_tensors_hooks",
    "get_gradient_edge",
    "increment_version",
    "register_multi_grad_hook",
    "save_on_cpu",
    "saved_tensors_hooks",
]


class GradientEdge(NamedTuple):
    """One output of a node. `grad` and `backward` take it in place of a tensor."""

    node: Node
    output_nr: int
    ownership_token: Node | None = None


def get_gradient_edge(tensor: Tensor) -> GradientEdge:
    """Where the gradient of `tensor` goes."""
    if not tensor.requires_grad:
        raise RuntimeError("a tensor that does not require gradients has no gradient edge")
    return GradientEdge(*_C._gradient_edge(tensor))


def increment_version(tensor: Tensor | Iterable[Tensor]) -> None:
    """Tell autograd of a write that it did not see, such as one through NumPy."""
    for written in [tensor] if isinstance(tensor, Tensor) else tensor:
        _C._increment_version(written)


class _ThreadHooks(threading.local):
    stack: tuple[saved_tensors_hooks, ...] = ()
    refusal: str | None = None


_hooks = _ThreadHooks()


class saved_tensors_hooks:
    """A context in which operations keep `pack_hook(tensor)` in place of each tensor they save.

    Backward gets the tensor back from `unpack_hook`. Only the innermost pair applies.
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        if _hooks.refusal is not None:
            raise RuntimeError(_hooks.refusal)
        _hooks.stack += (self,)
        _C._count_saved_tensor_hooks(1)

    def __exit__(self, *exception: object) -> None:
        _hooks.stack = _hooks.stack[:-1]
        _C._count_saved_tensor_hooks(-1)


class save_on_cpu(saved_tensors_hooks):
    """Keep saved tensors on the CPU, which they never left. There is no device to pin for."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(Tensor.detach, Tensor.detach)


class allow_mutation_on_saved_tensors(saved_tensors_hooks):
    """A context in which operations save copies, so that a later write cannot spoil backward."""

    def __init__(self) -> None:
        super().__init__(lambda tensor: tensor.detach().clone(), Tensor.detach)


@contextlib.contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """A context in which using `saved_tensors_hooks` raises this message."""
    if _hooks.stack:
        raise RuntimeError(error_message)
    previous, _hooks.refusal = _hooks.refusal, error_message
    try:
        yield
    finally:
        _hooks.refusal = previous


def _pack(tensor: Tensor) -> Callable[[], Tensor] | None:
    """What the core keeps for a saved tensor: see csrc/autograd/inspection.h."""
    if not _hooks.stack:
        return None
    hooks, expected = _hooks.stack[-1], (tensor.dtype, tensor.shape, tensor.device)
    version, was_contiguous = tensor._version, tensor.is_contiguous()
    packed, unpack_hook = hooks.pack_hook(tensor), hooks.unpack_hook
    if tensor._version != version or (tensor.dtype, tensor.shape, tensor.device) != expected:
        raise RuntimeError("A saved tensor pack hook is modifying its input in place")

    def unpack() -> Tensor:
        result = unpack_hook(packed)
        if isinstance(result, Tensor) and (result.dtype, result.shape, result.device) != expected:
            raise RuntimeError(
                f"an unpack hook returned {result.dtype} {list(result.shape)} on {result.device} "
                f"for a saved {expected[0]} {list(expected[1])} on {expected[2]}"
            )
        # A kernel may count on the layout of an intermediate value that it saved.
        return result.contiguous() if was_contiguous and isinstance(result, Tensor) else result

    return unpack

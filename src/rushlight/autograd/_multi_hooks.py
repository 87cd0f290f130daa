"""One hook over the gradients of several tensors."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from .. import _C
from .._C import Node, Tensor
from ..utils.hooks import RemovableHandle

# A pass that fails never hands in its last gradient, so the oldest unfinished ones are forgotten.
_MOST_UNFINISHED_PASSES = 64


class _Gathering:
    """Collects the gradients that each running backward pass computes for the tensors."""

    def __init__(self, tensors: Sequence[Tensor], fn: Callable[..., Any], on_first: bool) -> None:
        self.fn, self.on_first = fn, on_first
        # Weak, since each of these owns the hook that owns this object.
        self.owners = [weakref.ref(tensor.grad_fn or tensor) for tensor in tensors]
        self.passes: dict[int, tuple[int, dict[int, Tensor | None]]] = {}

    def count_expected(self) -> int:
        count = 0
        for reference in self.owners:
            owner = reference()
            if isinstance(owner, Tensor):
                owner = _C._gradient_edge(owner)[0] if owner.requires_grad else None
            count += isinstance(owner, Node) and _C._will_engine_execute_node(owner)
        return count

    def receive(self, index: int, grad: Tensor | None) -> None:
        number = _C._current_graph_task_id()
        if number not in self.passes:
            if len(self.passes) >= _MOST_UNFINISHED_PASSES:
                del self.passes[min(self.passes)]
            self.passes[number] = self.count_expected(), {}
        expected, grads = self.passes[number]
        grads[index] = None if self.on_first else grad
        if len(grads) == expected:
            del self.passes[number]
        if self.on_first:
            if len(grads) == 1:
                self.fn(grad)
        elif len(grads) == expected:
            self.fn([grads.get(position) for position in range(len(self.owners))])


class _MultiHandle(RemovableHandle):
    """Removes several hooks at once."""

    def __init__(self, handles: tuple[RemovableHandle, ...]) -> None:
        self.handles = handles

    def remove(self) -> None:
        for handle in self.handles:
            handle.remove()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.handles

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.handles = state


def register_multi_grad_hook(
    tensors: Sequence[Tensor], fn: Callable[..., None], *, mode: Literal["all", "any"] = "all"
) -> RemovableHandle:
    """Call `fn` once in each backward pass that comes to some of `tensors`.

    With `mode="all"` it runs after the last of them, and gets a list of the gradients, with None
    for those that the pass leaves out. With "any" it runs after the first, and gets that gradient.
    """
    if mode not in ("all", "any"):
        raise ValueError(f"register_multi_grad_hook: mode must be 'all' or 'any', not {mode!r}")
    given = list(tensors)
    followed = [tensor for tensor in given if tensor.requires_grad]
    if mode == "all" and len(followed) < len(given):
        raise AssertionError("register_multi_grad_hook: with mode='all', all must require grad")
    receive = _Gathering(followed, fn, on_first=mode == "any").receive
    return _MultiHandle(
        tuple(tensor.register_hook(partial(receive, i)) for i, tensor in enumerate(followed))
    )

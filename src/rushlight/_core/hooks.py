"""The hooks of a node or a leaf. The engine calls these objects: see csrc/autograd/hooks.h."""

from __future__ import annotations

import threading
import weakref
from collections import OrderedDict

from .. import _C
from .._C import Node, Tensor
from ..utils.hooks import RemovableHandle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Hook = Callable[..., Any]
    Table = OrderedDict[int, Hook]
    Gradients = tuple[Tensor | None, ...]


class _ThreadState(threading.local):
    # Forward mode runs passes of its own, whose gradients no tensor is to retain.
    auxiliary_passes = 0


this_thread = _ThreadState()


def _checked(hook: Hook, old: Tensor | None, new: Any) -> Tensor | None:
    if new is None or new is old:
        return new
    name = getattr(hook, "__name__", type(hook).__name__)
    if not isinstance(new, Tensor):
        raise TypeError(f"hook '{name}' must return a Tensor or None, not {type(new).__name__}")
    if old is None:
        raise RuntimeError(f"hook '{name}' can't replace a None gradient with a non-None value")
    for aspect, before, after in (("type", old.dtype, new.dtype), ("size", old.shape, new.shape)):
        if before != after:
            raise RuntimeError(
                f"hook '{name}' has changed the {aspect} of value (was {before} got {after})"
            )
    return new


def _run_node_hooks(table: Table, grads: Gradients, *context: Gradients) -> Gradients:
    for hook in tuple(table.values()):
        result = hook(grads, *context)
        if result is None or result is grads:
            continue
        if not isinstance(result, tuple):
            raise TypeError(f"a node's hook must return a tuple, not {type(result).__name__}")
        if len(result) != len(grads):
            raise RuntimeError(
                "a hook has returned an incorrect number of values "
                f"(got {len(result)}, but expected {len(grads)})"
            )
        grads = tuple(_checked(hook, old, new) for old, new in zip(grads, result, strict=True))
    return grads


class Hooks:
    """Everything that is registered on one node, or on one leaf."""

    def __init__(self) -> None:
        self.by_output: dict[int, Table] = {}
        # Weak, since a tensor owns its node.
        self.retaining: dict[int, weakref.ref[Tensor]] = {}
        self.before: Table = OrderedDict()
        self.after: Table = OrderedDict()
        self.accumulated: Table = OrderedDict()

    def on_gradients(self, grads: Gradients) -> Gradients:
        current = list(grads)
        for output, table in tuple(self.by_output.items()):
            for hook in tuple(table.values()):
                if (result := hook(current[output])) is not None:
                    current[output] = _checked(hook, current[output], result)
        for output, reference in tuple(self.retaining.items()):
            tensor, gradient = reference(), current[output]
            if tensor is None or gradient is None or this_thread.auxiliary_passes:
                continue
            # A batch of gradients has no place in `.grad`.
            if tensor.retains_grad and not isinstance(gradient._payload, Tensor):
                _C._accumulate_grad(tensor, gradient)
        return tuple(current)

    def before_node(self, grads: Gradients) -> Gradients:
        return _run_node_hooks(self.before, grads)

    def after_node(self, results: Gradients, grads: Gradients) -> Gradients:
        return _run_node_hooks(self.after, results, grads)

    def after_accumulation(self, leaf: Tensor) -> None:
        for hook in tuple(self.accumulated.values()):
            if hook(leaf) is not None:
                raise RuntimeError("Tensor post accumulate grad hooks should return None.")


def hooks_of(owner: Node | Tensor) -> Hooks:
    if owner._hooks is None:
        owner._hooks = Hooks()
    return owner._hooks


def add_hook(table: Table, hook: Hook) -> RemovableHandle:
    handle = RemovableHandle(table)
    table[handle.id] = hook
    return handle


def _require_grad(tensor: Tensor) -> None:
    if not tensor.requires_grad:
        raise RuntimeError("cannot register a hook: this tensor doesn't require gradient")


def tensor_hooks(tensor: Tensor) -> Table | None:
    hooks = (tensor.grad_fn or tensor)._hooks
    return None if hooks is None else hooks.by_output.get(tensor.output_nr)


def replace_tensor_hooks(tensor: Tensor, table: Table | None) -> None:
    if table or tensor_hooks(tensor) is not None:
        by_output = hooks_of(tensor.grad_fn or tensor).by_output
        by_output[tensor.output_nr] = OrderedDict() if table is None else table


def add_tensor_hook(tensor: Tensor, hook: Hook) -> RemovableHandle:
    _require_grad(tensor)
    for handler in reversed(_C._handlers()):
        if adapt := getattr(handler, "adapt_hook", None):
            tensor, hook = handler.beneath(adapt, tensor, hook)
    by_output = hooks_of(tensor.grad_fn or tensor).by_output
    return add_hook(by_output.setdefault(tensor.output_nr, OrderedDict()), hook)


def add_accumulation_hook(tensor: Tensor, hook: Hook) -> RemovableHandle:
    _require_grad(tensor)
    if not tensor.is_leaf:
        raise RuntimeError(
            "this hook cannot be registered on non-leaf tensors, whose .grad is unset"
        )
    return add_hook(hooks_of(tensor).accumulated, hook)


def after_accumulation(leaf: Tensor) -> None:
    if leaf._hooks is not None:
        leaf._hooks.after_accumulation(leaf)


def retain_grad(tensor: Tensor) -> None:
    hooks_of(tensor.grad_fn or tensor).retaining[tensor.output_nr] = weakref.ref(tensor)


def move_retained_grad(tensor: Tensor, previous: Node, output: int) -> None:
    """After a write in place, `.grad` is to be the gradient of the new values."""
    hooks_of(previous).retaining.pop(output, None)
    retain_grad(tensor)

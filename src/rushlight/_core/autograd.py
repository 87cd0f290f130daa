"""What autograd adds to `Tensor` and to the top of the package."""

from __future__ import annotations

from .._C import (
    Node,
    Tensor,
    _set_anomaly_mode,
    enable_grad,
    inference_mode,
    no_grad,
    set_grad_enabled,
)
from .define import attach, composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..utils.hooks import RemovableHandle

__all__ = [
    "enable_grad",
    "inference_mode",
    "is_anomaly_check_nan_enabled",
    "is_anomaly_enabled",
    "no_grad",
    "set_anomaly_enabled",
    "set_grad_enabled",
]


def _restore_context(self: Any, state: dict[str, Any]) -> None:
    """Set a context up, without a subclass's `__init__` or any effect on this thread."""
    base: Any
    for base in (inference_mode, set_grad_enabled):
        if isinstance(self, base):
            base.__init__(self, state["mode"])
    if isinstance(self, set_grad_enabled):
        set_grad_enabled.__exit__(self, None, None, None)
    if hasattr(self, "__dict__"):
        vars(self).update(state)


def _reduce_context(self: Any) -> tuple[Any, ...]:
    """A decorated function holds its context, and Ray and joblib pickle the two together."""
    import copyreg

    state = {"prev": self.prev, "mode": getattr(self, "mode", True)} | getattr(self, "__dict__", {})
    return vars(copyreg)["__newobj__"], (type(self),), state


def _rebuild_context(kind: Any, mode: bool) -> Any:
    """What earlier pickles of a context call."""
    context = kind.__new__(kind)
    _restore_context(context, {"mode": mode})
    return context


for _context in (enable_grad, inference_mode, no_grad, set_grad_enabled):
    attach(_context, __reduce__=_reduce_context, __setstate__=_restore_context)
    _context.__module__ = "rushlight.autograd.grad_mode"


_hooks_module: Any = None


def _hooks() -> Any:
    # An import statement costs more than the rest of registering a hook.
    global _hooks_module
    if _hooks_module is None:
        from . import hooks as _hooks_module
    return _hooks_module


@composite(function=False)
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call `hook(grad)` whenever this tensor's gradient is ready. A result replaces it."""
    return _hooks().add_tensor_hook(self, hook)


@composite(function=False)
def register_post_accumulate_grad_hook(
    self: Tensor, hook: Callable[[Tensor], None]
) -> RemovableHandle:
    """Call `hook(leaf)` whenever a backward pass has updated this leaf's `.grad`."""
    return _hooks().add_accumulation_hook(self, hook)


def _register_node_hook(self: Node, hook: Callable[..., Any]) -> RemovableHandle:
    """Call `hook(grad_inputs, grad_outputs)` after this node. A result replaces `grad_inputs`."""
    return _hooks().add_hook(_hooks().hooks_of(self).after, hook)


def _register_node_prehook(self: Node, hook: Callable[..., Any]) -> RemovableHandle:
    """Call `hook(grad_outputs)` before this node. A result replaces them."""
    return _hooks().add_hook(_hooks().hooks_of(self).before, hook)


def _metadata(self: Node) -> dict[Any, Any]:
    """A dict that lives with the node."""
    return vars(self).setdefault("_metadata", {})


attach(
    Node,
    register_hook=_register_node_hook,
    register_prehook=_register_node_prehook,
    metadata=property(_metadata),
)
attach(
    Tensor,
    _backward_hooks=property(
        lambda self: _hooks().tensor_hooks(self),
        lambda self, hooks: _hooks().replace_tensor_hooks(self, hooks),
    ),
)


class _AnomalyMode:
    enabled = False
    check_nan = True


def is_anomaly_enabled() -> bool:
    """Whether anomaly mode is on."""
    return _AnomalyMode.enabled


def is_anomaly_check_nan_enabled() -> bool:
    """Whether anomaly mode, when it is on, raises for a gradient that holds NaN."""
    return _AnomalyMode.check_nan


def set_anomaly_enabled(enabled: bool, check_nan: bool = True) -> None:
    """Turn anomaly mode on or off for every thread."""
    _set_anomaly_mode(enabled)
    _AnomalyMode.enabled, _AnomalyMode.check_nan = enabled, check_nan

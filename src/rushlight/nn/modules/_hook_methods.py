"""The methods of `Module` that register hooks on its calls."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _hooks
from ._hooks import Hook, _global_backward_hooks, _global_backward_pre_hooks

if TYPE_CHECKING:
    from ...utils.hooks import RemovableHandle
    from .module import Module


def register_forward_pre_hook(
    self: Module, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
) -> RemovableHandle:
    """Call `hook(module, args[, kwargs])` before `forward`. It may return new arguments."""
    marks = (self._forward_pre_hooks_with_kwargs, with_kwargs)
    return _hooks.add_hook(self._forward_pre_hooks, hook, marks, prepend=prepend)


def register_forward_hook(
    self: Module,
    hook: Hook,
    *,
    prepend: bool = False,
    with_kwargs: bool = False,
    always_call: bool = False,
) -> RemovableHandle:
    """Call `hook(module, args[, kwargs], output)` after `forward`. It may return a new output.

    With `always_call` it runs even if `forward` raises.
    """
    return _hooks.add_hook(
        self._forward_hooks,
        hook,
        (self._forward_hooks_with_kwargs, with_kwargs),
        (self._forward_hooks_always_called, always_call),
        prepend=prepend,
    )


def register_full_backward_pre_hook(
    self: Module, hook: Hook, prepend: bool = False
) -> RemovableHandle:
    """Call `hook(module, grad_output)` as backward reaches the module. It may replace them."""
    return _hooks.add_hook(self._backward_pre_hooks, hook, prepend=prepend)


def register_full_backward_hook(self: Module, hook: Hook, prepend: bool = False) -> RemovableHandle:
    """Call `hook(module, grad_input, grad_output)` as backward leaves the module."""
    self._choose_backward_hooks(full=True)
    return _hooks.add_hook(self._backward_hooks, hook, prepend=prepend)


def register_backward_hook(self: Module, hook: Hook) -> RemovableHandle:
    """The older form, which sees only the gradients around the module's last operation."""
    self._choose_backward_hooks(full=False)
    return _hooks.add_hook(self._backward_hooks, hook)


def _choose_backward_hooks(self: Module, *, full: bool) -> None:
    if self._is_full_backward_hook not in (None, full):
        raise RuntimeError("cannot use both regular and full backward hooks on one Module")
    self._is_full_backward_hook = full


def _get_backward_hooks(self: Module) -> tuple[list[Hook], list[Hook]]:
    full: list[Hook] = []
    partial: list[Hook] = []
    for key, hook in _global_backward_hooks.items():
        (partial if key in _hooks._global_backward_hooks_not_full else full).append(hook)
    (full if self._is_full_backward_hook else partial).extend(self._backward_hooks.values())
    return full, partial


def _get_backward_pre_hooks(self: Module) -> list[Hook]:
    return [*_global_backward_pre_hooks.values(), *self._backward_pre_hooks.values()]

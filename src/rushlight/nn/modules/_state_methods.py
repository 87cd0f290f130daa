"""The methods of `Module` that save and load its state dict."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _hooks, _state
from ._hooks import Hook, _WrappedHook
from ._state import EXTRA_STATE_KEY, _IncompatibleKeys

if TYPE_CHECKING:
    from ...utils.hooks import RemovableHandle
    from .module import Module


def get_extra_state(self: Module) -> Any:
    """Override this and `set_extra_state` to keep any other object in the state dict."""
    raise RuntimeError(f"{type(self).__name__} does not define get_extra_state()")


def set_extra_state(self: Module, state: Any) -> None:
    """Receives what `get_extra_state` returned."""
    raise RuntimeError(f"{type(self).__name__} does not define set_extra_state()")


def register_state_dict_pre_hook(self: Module, hook: Hook) -> RemovableHandle:
    """Call `hook(module, prefix, keep_vars)` before the module's state is collected."""
    return _hooks.add_hook(self._state_dict_pre_hooks, hook)


def register_state_dict_post_hook(self: Module, hook: Hook) -> RemovableHandle:
    """Call `hook(module, state_dict, prefix, local_metadata)` to edit the state in place."""
    handle = self._register_state_dict_hook(_WrappedHook(hook))
    self._state_dict_hooks[handle.id]._from_public_api = True
    return handle


def _register_state_dict_hook(self: Module, hook: Hook) -> RemovableHandle:
    return _hooks.add_hook(self._state_dict_hooks, hook)


def register_load_state_dict_pre_hook(self: Module, hook: Hook) -> RemovableHandle:
    """Call `hook` with the module and the arguments of `_load_from_state_dict`, before it."""
    return self._register_load_state_dict_pre_hook(hook, with_module=True)


def _register_load_state_dict_pre_hook(
    self: Module, hook: Hook, with_module: bool = False
) -> RemovableHandle:
    wrapped = _WrappedHook(hook, self if with_module else None)
    return _hooks.add_hook(self._load_state_dict_pre_hooks, wrapped)


def register_load_state_dict_post_hook(self: Module, hook: Hook) -> RemovableHandle:
    """Call `hook(module, incompatible_keys)` after loading. It may edit the lists in place."""
    return _hooks.add_hook(self._load_state_dict_post_hooks, hook)


def _save_to_state_dict(self: Module, destination: Any, prefix: str, keep_vars: bool) -> None:
    for name, tensor in _state.persistent_tensors(self).items():
        destination[prefix + name] = tensor if keep_vars else tensor.detach()
    if type(self).get_extra_state is not get_extra_state:
        destination[prefix + EXTRA_STATE_KEY] = self.get_extra_state()


def state_dict(
    self: Module, destination: Any = None, prefix: str = "", keep_vars: bool = False
) -> dict[str, Any]:
    """Parameters and persistent buffers by dotted name. They share the module's memory."""
    if destination is None:
        destination = OrderedDict()
        destination._metadata = OrderedDict()
    metadata = {"version": self._version}
    if hasattr(destination, "_metadata"):
        destination._metadata[prefix[:-1]] = metadata
    for hook in self._state_dict_pre_hooks.values():
        hook(self, prefix, keep_vars)
    self._save_to_state_dict(destination, prefix, keep_vars)
    for name, child in self._modules.items():
        if child is not None:
            inner = f"{prefix}{name}."
            child.state_dict(destination=destination, prefix=inner, keep_vars=keep_vars)
    for hook in self._state_dict_hooks.values():
        if (replacement := hook(self, destination, prefix, metadata)) is not None:
            if hasattr(hook, "_from_public_api"):
                raise RuntimeError("state_dict post-hook must return None")
            destination = replacement
    return destination


def _load_from_state_dict(
    self: Module,
    state_dict: dict[str, Any],
    prefix: str,
    local_metadata: dict[str, Any],
    strict: bool,
    missing_keys: list[str],
    unexpected_keys: list[str],
    error_msgs: list[str],
) -> None:
    reports = (missing_keys, unexpected_keys, error_msgs)
    for hook in list(self._load_state_dict_pre_hooks.values()):
        hook(state_dict, prefix, local_metadata, strict, *reports)
    assign = local_metadata.get("assign_to_params_buffers", False)
    expected = set()
    for name, target in _state.persistent_tensors(self).items():
        expected.add(key := prefix + name)
        if key not in state_dict:
            if strict:
                missing_keys.append(key)
        elif problem := _state.load_tensor(self, name, key, target, state_dict[key], assign):
            error_msgs.append(problem)
    if type(self).set_extra_state is not set_extra_state:
        expected.add(key := prefix + EXTRA_STATE_KEY)
        if key in state_dict:
            self.set_extra_state(state_dict[key])
        elif strict:
            missing_keys.append(key)
    for key in state_dict if strict else ():
        if key not in expected and key.startswith(prefix):
            child, dot, _ = key[len(prefix) :].partition(".")
            if not dot or child not in self._modules:
                unexpected_keys.append(key)


def load_state_dict(
    self: Module, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
) -> _IncompatibleKeys:
    """Copy values from `state_dict`, or with `assign` adopt its tensors.

    Shapes must match, and if `strict` so must the sets of keys.
    """
    return _state.load_tree(self, state_dict, strict, assign)

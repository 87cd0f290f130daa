"""Moving a module's tensors: into and out of state dicts, and to other dtypes and devices."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import rushlight as torch

from ..._C import Tensor
from ..._compat.private_names import _parse_to
from ..parameter import Parameter, is_lazy

EXTRA_STATE_KEY = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    """What `load_state_dict` did not find, and what it did not expect."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return (
            f"_IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


def persistent_tensors(module: Any) -> dict[str, Tensor]:
    """The module's own tensors that belong in a state dict."""
    found, transient = {}, module._non_persistent_buffers_set
    for members in (module._parameters, module._buffers):
        for name, tensor in members.items():
            if tensor is not None and name not in transient:
                found[name] = tensor
    return found


def load_tensor(
    module: Any, name: str, key: str, target: Tensor, value: Any, assign: bool
) -> str | None:
    """Give one of the module's tensors its saved value, or say what is wrong with the value."""
    if not isinstance(value, Tensor):
        return f"loading {key}: expected a Tensor but received {type(value)}"
    has_shape = not is_lazy(target)
    if has_shape and value.shape != target.shape:
        if target.dim() != 0 or value.shape != (1,):
            return (
                f"size mismatch for {key}: copying a param with shape {value.shape} from "
                f"checkpoint, the shape in current model is {target.shape}."
            )
        value = value[0]  # as the oldest checkpoints have scalars
    if target.is_meta and not (assign or value.is_meta):
        warnings.warn(
            f"for {key}: copying from a non-meta parameter loads nothing, as the module's own is "
            "on meta. Pass assign=True, or call to_empty() first.",
            stacklevel=2,
        )
    try:
        with torch.no_grad():
            if not assign:
                if has_shape or not is_lazy(value):
                    target.copy_(value)
            elif isinstance(target, Parameter):
                value = value if isinstance(value, Parameter) else Parameter(value, False)
                setattr(module, name, value.requires_grad_(target.requires_grad))
            else:
                setattr(module, name, value)
    except Exception as error:
        return f"loading {key}: an exception occurred while copying: {error}"
    return None


def _entries_by_child(entries: dict[str, Any], prefix: str) -> dict[str, dict[str, Any]]:
    """The entries under each name that follows `prefix`, found in one pass."""
    by_child: dict[str, dict[str, Any]] = {}
    for key, value in entries.items():
        name, dot, _ = key[len(prefix) :].partition(".")
        if dot and key.startswith(prefix):
            by_child.setdefault(name, {})[key] = value
    return by_child


def load_tree(root: Any, state: Mapping[str, Any], strict: bool, assign: bool) -> _IncompatibleKeys:
    """The work of `Module.load_state_dict`."""
    if not isinstance(state, Mapping):
        raise TypeError(f"Expected state_dict to be dict-like, got {type(state)}.")
    keys = _IncompatibleKeys([], [])
    errors: list[str] = []
    metadata = getattr(state, "_metadata", None) or {}

    def load(module: Any, entries: dict[str, Any], prefix: str) -> None:
        local = dict(metadata.get(prefix[:-1], {}))
        if assign:
            local["assign_to_params_buffers"] = True
        module._load_from_state_dict(entries, prefix, local, True, *keys, errors)
        by_child = _entries_by_child(entries, prefix) if module._modules else {}
        for name, child in module._modules.items():
            if child is None:
                continue
            inner, own = f"{prefix}{name}.", by_child.get(name.partition(".")[0], {})
            if "." in name:  # only a direct write to `_modules` gives such a name
                own = {key: value for key, value in own.items() if key.startswith(inner)}
            load(child, own, inner)
        for hook in module._load_state_dict_post_hooks.values():
            if hook(module, keys) is not None:
                raise AssertionError("a load_state_dict post hook must edit the keys in place")

    # Hooks may edit what they are given.
    own_copy: Any = OrderedDict(state)
    own_copy._metadata = metadata
    load(root, own_copy, "")
    for kind, names in (("Unexpected", keys.unexpected_keys), ("Missing", keys.missing_keys)):
        if strict and names:
            listed = ", ".join(f'"{name}"' for name in names)
            errors.insert(0, f"{kind} key(s) in state_dict: {listed}. ")
    if errors:
        heading = f"Error(s) in loading state_dict for {type(root).__name__}:"
        raise RuntimeError("\n\t".join([heading, *errors]))
    return keys


def convert_own_tensors(module: Any, change: Callable[[Tensor], Tensor]) -> None:
    """Apply `change` to a module's tensors. Parameters keep their identity on one device."""
    for name, old in module._parameters.items():
        if old is None:
            continue
        grad = old.grad
        with torch.no_grad():
            data = change(old)
            grad_data = None if grad is None else change(grad)
        if data.device != old.device and not is_lazy(old):
            new = module._parameters[name] = Parameter(data, old.requires_grad)
            if grad is not None and grad_data is not None:
                new.grad = grad_data.requires_grad_(grad.requires_grad)
            continue
        if data is not old:
            old.data = data
        if grad_data is not grad:
            grad.data = grad_data
    for name, buffer in module._buffers.items():
        if is_lazy(buffer):
            buffer.data = change(buffer)
        elif buffer is not None:
            module._buffers[name] = change(buffer)


def conversion(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[Tensor], Tensor]:
    """What `Module.to` does to each tensor, given the arguments of `Tensor.to`."""
    device, dtype, _, memory_format = _parse_to(*args, **kwargs)
    if dtype is not None and not (dtype.is_floating_point or dtype.is_complex):
        raise TypeError(f"Module.to() only accepts floating point or complex dtypes, not {dtype}")

    def convert(tensor: Tensor) -> Tensor:
        wanted = dtype if tensor.is_floating_point() or tensor.is_complex() else None
        if memory_format is not None and tensor.dim() in (4, 5):
            return tensor.to(device, wanted, memory_format=memory_format)
        if tensor.is_meta and device is not None and device.type != "meta":
            raise NotImplementedError("Cannot copy out of meta tensor; use Module.to_empty()")
        return tensor.to(device, wanted)

    return convert

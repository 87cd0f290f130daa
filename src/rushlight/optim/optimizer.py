"""The base class of optimizers: parameter groups, state and hooks."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Container, Iterable
from typing import Any, ClassVar, TypeAlias

import rushlight as torch

from .. import _C
from .._C import Tensor
from ..utils._foreach_utils import _group_tensors_by_device_and_dtype
from ..utils.hooks import RemovableHandle

__all__ = [
    "Optimizer",
    "register_optimizer_step_post_hook",
    "register_optimizer_step_pre_hook",
]

ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
StateDict: TypeAlias = dict[str, Any]
_Hook: TypeAlias = Callable[..., Any]

_global_optimizer_pre_hooks: OrderedDict[int, _Hook] = OrderedDict()
_global_optimizer_post_hooks: OrderedDict[int, _Hook] = OrderedDict()
_HOOK_TABLES = [
    f"_optimizer_{event}_{moment}_hooks"
    for event in ("step", "state_dict", "load_state_dict")
    for moment in ("pre", "post")
]


class _RequiredParameter:
    def __repr__(self) -> str:
        return "<required parameter>"


# As a default, makes every parameter group give the option itself.
required = _RequiredParameter()


def _add_hook(
    table: OrderedDict[int, _Hook], hook: _Hook, prepend: bool = False
) -> RemovableHandle:
    handle = RemovableHandle(table)
    table[handle.id] = hook
    table.move_to_end(handle.id, last=not prepend)
    return handle


def register_optimizer_step_pre_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_pre_hook` for every optimizer."""
    return _add_hook(_global_optimizer_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_post_hook` for every optimizer."""
    return _add_hook(_global_optimizer_post_hooks, hook)


def _default_to_fused_or_foreach(
    params: Iterable[Tensor], differentiable: bool, use_fused: bool = False
) -> tuple[bool, bool]:
    """Whether a library's optimizer should take its fused or its `_foreach` path: neither."""
    return False, False


def _get_capturable_supported_devices(supports_xla: bool = True) -> list[str]:
    """The devices whose work can be captured in a graph: none."""
    return []


def _get_scalar_dtype(is_fused: bool | None = None) -> torch.dtype:
    """The dtype of a step count."""
    is_double = not is_fused and torch.get_default_dtype() == torch.float64
    return torch.float64 if is_double else torch.float32


def _get_value(x: Any) -> Any:
    """A step count as a number. Third-party optimizers import this."""
    return x.item() if isinstance(x, Tensor) else x


def _use_grad_for_differentiable(func: _Hook) -> _Hook:
    """Decorate a `step` so that it records only if the optimizer is `differentiable`."""

    @functools.wraps(func)
    def step(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
        with _C.set_grad_enabled(bool(self.defaults.get("differentiable"))):
            return func(self, *args, **kwargs)

    return step


def _step_with_hooks(step: _Hook, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    self = args[0]
    for hook in (*_global_optimizer_pre_hooks.values(), *self._optimizer_step_pre_hooks.values()):
        if (changed := hook(self, args, kwargs)) is not None:
            if not isinstance(changed, tuple) or len(changed) != 2:
                raise RuntimeError(f"a step hook must return None or (args, kwargs), not {changed}")
            args, kwargs = changed
    result = step(*args, **kwargs)
    for hook in (*self._optimizer_step_post_hooks.values(), *_global_optimizer_post_hooks.values()):
        hook(self, args, kwargs)
    return result


def _own_copy(value: Any, param: Tensor | None, counters: Container[object]) -> Any:
    """Loaded state that shares nothing with its source, since steps write to it.

    Its tensors move to the device of `param` and, if they hold real numbers, take its precision.
    Those under a key in `counters` stay as they are.
    """
    if isinstance(value, Tensor):
        if param is None:
            return value.clone()
        follows = value.is_floating_point() and param.is_floating_point()
        return value.to(param.device, param.dtype if follows else value.dtype, copy=True)
    if isinstance(value, dict):
        twin = copy.copy(value)
        for key, item in value.items():
            twin[key] = _own_copy(item, None if key in counters else param, counters)
        return twin
    if type(value) in (list, tuple):
        return type(value)(_own_copy(item, param, counters) for item in value)
    return copy.deepcopy(value, {id(param): param})


class Optimizer:
    """Updates `params`: tensors, (name, tensor) pairs, or dicts that each make a group.

    A group takes from `defaults` the options that it does not set.
    """

    _optimizer_step_pre_hooks: OrderedDict[int, _Hook]
    _optimizer_step_post_hooks: OrderedDict[int, _Hook]
    _optimizer_state_dict_pre_hooks: OrderedDict[int, _Hook]
    _optimizer_state_dict_post_hooks: OrderedDict[int, _Hook]
    _optimizer_load_state_dict_pre_hooks: OrderedDict[int, _Hook]
    _optimizer_load_state_dict_post_hooks: OrderedDict[int, _Hook]
    # Saves a pass over the earlier groups for each new one. After `__init__` anyone may edit them.
    _ids_so_far: set[int] | None = None
    # The entries of a parameter's state that are single numbers, whatever the parameter's dtype.
    _counter_names: ClassVar[tuple[str, ...]] = ("step",)

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(
                "an optimizer's params must be an iterable of Tensors or dicts, not one Tensor; "
                "put it in a list"
            )
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        self._patch_step_function()
        groups: list[Any] = list(params)
        if not groups:
            raise ValueError("optimizer got an empty parameter list")
        self._ids_so_far = set()
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)
        del self._ids_so_far

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._patch_step_function()

    def __repr__(self) -> str:
        lines = []
        for index, group in enumerate(self.param_groups):
            options = "".join(f"    {k}: {group[k]}\n" for k in sorted(group) if k != "params")
            lines.append(f"\nParameter Group {index}\n{options}")
        return f"{type(self).__name__} ({''.join(lines)})"

    @staticmethod
    def profile_hook_step(func: _Hook) -> _Hook:
        """A `step` method that also runs the step hooks."""

        @functools.wraps(func)
        def step(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
            self._opt_called = True  # type: ignore[attr-defined]
            if (
                self._optimizer_step_pre_hooks
                or self._optimizer_step_post_hooks
                or _global_optimizer_pre_hooks
                or _global_optimizer_post_hooks
            ):
                return _step_with_hooks(func, (self, *args), kwargs)
            return func(self, *args, **kwargs) if args or kwargs else func(self)

        return step

    def _patch_step_function(self) -> None:
        for table in _HOOK_TABLES:
            if not hasattr(self, table):
                setattr(self, table, OrderedDict())
        kind: Any = type(self)
        if not getattr(kind.step, "hooked", False):
            kind.step = self.profile_hook_step(kind.step)
            kind.step.hooked = True

    def _accelerator_graph_capture_health_check(self) -> None:
        """Third-party `step` methods call this. On the CPU no graph is ever being captured."""

    _cuda_graph_capture_health_check = _accelerator_graph_capture_health_check

    def register_step_pre_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return the last two."""
        return _add_hook(self._optimizer_step_pre_hooks, hook)

    def register_step_post_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return _add_hook(self._optimizer_step_post_hooks, hook)

    def register_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict`."""
        return _add_hook(self._optimizer_state_dict_pre_hooks, hook, prepend)

    def register_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` after `state_dict`. A result replaces the dict."""
        return _add_hook(self._optimizer_state_dict_post_hooks, hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before loading. A result replaces the dict."""
        return _add_hook(self._optimizer_load_state_dict_pre_hooks, hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return _add_hook(self._optimizer_load_state_dict_post_hooks, hook, prepend)

    def _filtered(self, hooks: OrderedDict[int, _Hook], state_dict: StateDict) -> StateDict:
        for hook in tuple(hooks.values()):
            if (changed := hook(self, state_dict)) is not None:
                state_dict = changed
        return state_dict

    def state_dict(self) -> StateDict:
        """The state and the groups, with each parameter replaced by its number. Not a copy."""
        for hook in tuple(self._optimizer_state_dict_pre_hooks.values()):
            hook(self)
        numbers: dict[int, int] = {}
        for number, param in enumerate(p for group in self.param_groups for p in group["params"]):
            numbers.setdefault(id(param), number)
        groups = [
            {key: value for key, value in group.items() if key != "params"}
            | {"params": [numbers[id(param)] for param in group["params"]]}
            for group in self.param_groups
        ]
        state = {
            numbers[id(key)] if isinstance(key, Tensor) else key: value
            for key, value in self.state.items()
        }
        packed = {"state": state, "param_groups": groups}
        return self._filtered(self._optimizer_state_dict_post_hooks, packed)

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Copy the state and options of a `state_dict()`, matching parameters by position."""
        state_dict = self._filtered(self._optimizer_load_state_dict_pre_hooks, state_dict.copy())
        groups = copy.deepcopy(state_dict["param_groups"])
        if len(groups) != len(self.param_groups):
            raise ValueError(
                "load_state_dict: the two have a different number of parameter groups, "
                f"{len(groups)} saved and {len(self.param_groups)} in this optimizer"
            )
        params: dict[Any, Tensor] = {}
        for loaded, own in zip(groups, self.param_groups, strict=True):
            if len(loaded["params"]) != len(own["params"]):
                raise ValueError(
                    f"load_state_dict: a saved group of {len(loaded['params'])} parameters doesn't "
                    f"match the size of optimizer's group, which is {len(own['params'])}"
                )
            params.update(zip(loaded["params"], own["params"], strict=True))
            loaded["params"] = own["params"]
            if "param_names" in own:
                loaded.setdefault("param_names", own["param_names"])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            state[params.get(key, key)] = _own_copy(value, params.get(key), self._counter_names)
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in tuple(self._optimizer_load_state_dict_post_hooks.values()):
            hook(self)

    _group_tensors_by_device_and_dtype = staticmethod(_group_tensors_by_device_and_dtype)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, or fill it with zeros."""
        for group in self.param_groups:
            if set_to_none:
                _C._clear_gradients(group["params"])
                continue
            for param in group["params"]:
                if (grad := param.grad) is not None:
                    (grad.requires_grad_(False) if grad.is_leaf else grad.detach_()).zero_()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters once. `closure` computes the gradients and returns the loss."""
        raise NotImplementedError

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add a dict of "params" and of the options in which they differ from the defaults."""
        if not isinstance(param_group, dict):
            raise TypeError(f"param_group must be a dict, but got {type(param_group)}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("optimizer parameters need an order that is the same in every run")
        entries = [given] if isinstance(given, Tensor) else list(given)
        names = [entry[0] for entry in entries if isinstance(entry, tuple)]
        params = [entry[1] if isinstance(entry, tuple) else entry for entry in entries]
        if 0 < len(names) < len(params):
            raise ValueError("all optimizer params should be with/without names")
        self._check_new_parameters(params)
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        if self.param_groups and ("param_names" in param_group) != (
            "param_names" in self.param_groups[0]
        ):
            raise ValueError("all optimizer param groups should be with/without names")
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(f"parameter group didn't specify the required option {name}")
        self.param_groups.append(param_group)

    def _check_new_parameters(self, params: list[Any]) -> None:
        for param in params:
            if not isinstance(param, Tensor):
                kind = type(param).__name__
                raise TypeError(f"optimizer can only optimize Tensors, but one param is {kind}")
            if not (param.is_leaf or param.retains_grad or self.defaults.get("differentiable")):
                raise ValueError("can't optimize a non-leaf Tensor")
        identities = set(map(id, params))
        if len(identities) < len(params):
            warnings.warn("optimizer has a parameter group with duplicate parameters", stacklevel=4)
        if (known := self._ids_so_far) is None:
            known = {id(param) for group in self.param_groups for param in group["params"]}
        if not known.isdisjoint(identities):
            raise ValueError("some parameters appear in more than one parameter group")
        known.update(identities)

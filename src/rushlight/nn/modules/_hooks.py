"""Calling a module that has hooks, and the hooks that apply to every module."""

from __future__ import annotations

import functools
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import rushlight as torch

from ..._C import Tensor
from ...utils.hooks import RemovableHandle

Hook = Callable[..., Any]
Hooks = OrderedDict[int, Any]

_global_buffer_registration_hooks: Hooks = OrderedDict()
_global_module_registration_hooks: Hooks = OrderedDict()
_global_parameter_registration_hooks: Hooks = OrderedDict()
_global_backward_pre_hooks: Hooks = OrderedDict()
_global_backward_hooks: Hooks = OrderedDict()
_global_forward_pre_hooks: Hooks = OrderedDict()
_global_forward_hooks: Hooks = OrderedDict()
_global_forward_hooks_always_called: Hooks = OrderedDict()
_global_forward_hooks_with_kwargs: Hooks = OrderedDict()
_global_backward_hooks_not_full: Hooks = OrderedDict()


def add_hook(
    hooks: Hooks, hook: Hook, *marks: tuple[Hooks, bool], prepend: bool = False
) -> RemovableHandle:
    """Put `hook` in `hooks`, and its key in each dict of `marks` whose flag is set."""
    handle = RemovableHandle(hooks, extra_dict=[marked for marked, _ in marks])
    hooks[handle.id] = hook
    for marked, flag in marks:
        if flag:
            marked[handle.id] = True
    if prepend:
        hooks.move_to_end(handle.id, last=False)
    return handle


def register_module_buffer_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, buffer)` as any buffer is registered. It may return another."""
    return add_hook(_global_buffer_registration_hooks, hook)


def register_module_module_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, child)` as any child is registered. It may return another."""
    return add_hook(_global_module_registration_hooks, hook)


def register_module_parameter_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, param)` as any parameter is registered. It may return another."""
    return add_hook(_global_parameter_registration_hooks, hook)


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_forward_pre_hook` for every module."""
    return add_hook(_global_forward_pre_hooks, hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook` for every module."""
    return add_hook(
        _global_forward_hooks,
        hook,
        (_global_forward_hooks_with_kwargs, with_kwargs),
        (_global_forward_hooks_always_called, always_call),
    )


def _add_global_backward_hook(hook: Hook, *, full: bool) -> RemovableHandle:
    if _global_backward_hooks and bool(_global_backward_hooks_not_full) == full:
        raise RuntimeError("cannot use both regular and full backward hooks as global Module hooks")
    return add_hook(_global_backward_hooks, hook, (_global_backward_hooks_not_full, not full))


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_backward_hook` for every module."""
    return _add_global_backward_hook(hook, full=False)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_hook` for every module."""
    return _add_global_backward_hook(hook, full=True)


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook` for every module."""
    return add_hook(_global_backward_pre_hooks, hook)


def _has_any_global_hook() -> bool:
    return bool(
        _global_backward_pre_hooks
        or _global_backward_hooks
        or _global_forward_pre_hooks
        or _global_forward_hooks
    )


def filtered(hooks: Hooks, module: Any, name: str, member: Any) -> Any:
    """`member`, or what the registration hooks put in its place."""
    for hook in hooks.values():
        if (replacement := hook(module, name, member)) is not None:
            member = replacement
    return member


class _WrappedHook:
    """A hook that gets its module as first argument, without keeping the module alive."""

    def __init__(self, hook: Hook, module: Any = None) -> None:
        functools.update_wrapper(self, hook)
        self.hook = hook
        self.with_module = module is not None
        if module is not None:
            self.module = weakref.ref(module)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self.with_module:
            return self.hook(*args, **kwargs)
        if (module := self.module()) is None:
            raise RuntimeError("this hook's module no longer exists")
        return self.hook(module, *args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        module = self.module() if self.with_module else None
        return {"hook": self.hook, "with_module": self.with_module, "module": module}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _WrappedHook.__init__(self, state["hook"], state.get("module"))


@functools.cache
def _gate() -> Any:
    """Made on first use, so that importing `nn` does not load `autograd`."""

    class BackwardHookFunction(torch.autograd.Function):
        """The identity, so that one node sees the gradients of several tensors together."""

        generate_vmap_rule = True

        @staticmethod
        def forward(*tensors: Tensor) -> tuple[Tensor, ...]:
            return tensors

        @staticmethod
        def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
            """It saves nothing."""

        @staticmethod
        def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
            return grads

        @staticmethod
        def jvp(ctx: Any, *tangents: Tensor) -> tuple[Tensor, ...]:
            return tuple(tangent.view_as(tangent) for tangent in tangents)

    return BackwardHookFunction


class _BackwardWatch:
    """Shows full backward hooks the gradients that enter and leave one call of a module."""

    def __init__(self, module: Any, hooks: list[Hook], pre_hooks: list[Hook]) -> None:
        self.module, self.hooks, self.pre_hooks = module, hooks, pre_hooks
        self.grad_output: tuple[Any, ...] | None = None
        self.input_count, self.watches_inputs = 0, False

    @staticmethod
    def _watch(values: tuple[Any, ...], change: Hook) -> tuple[Any, ...]:
        """`values` with their gradients passed through `change`, or itself if none has one."""
        places = [i for i, x in enumerate(values) if isinstance(x, Tensor) and x.requires_grad]
        if not places or not torch.is_grad_enabled():
            return values
        count = len(values)
        if len(places) == count:
            gated = _gate().apply(*values)
            gated[0].grad_fn.register_hook(lambda grads, _: change(grads))
            return gated

        def on_gradients(grads: tuple[Any, ...], _: object) -> tuple[Any, ...]:
            by_place = dict(zip(places, grads, strict=True))
            changed = change(tuple([by_place.get(i) for i in range(count)]))
            return tuple([changed[i] for i in places])

        gated = _gate().apply(*[values[i] for i in places])
        gated[0].grad_fn.register_hook(on_gradients)
        replaced = dict(zip(places, gated, strict=True))
        return tuple([replaced.get(i, value) for i, value in enumerate(values)])

    def _run(self, hooks: list[Hook], grads: tuple[Any, ...], *rest: Any) -> tuple[Any, ...]:
        for hook in hooks:
            if (changed := hook(self.module, grads, *rest)) is not None:
                if len(changed) != len(grads):
                    raise RuntimeError(
                        f"a backward hook returned {len(changed)} gradients, not {len(grads)}"
                    )
                grads = tuple(changed)
        return grads

    def _on_input_gradients(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        grad_output, self.grad_output = self.grad_output, None
        # A second derivative can reach the inputs without passing the outputs.
        return grads if grad_output is None else self._run(self.hooks, grads, grad_output)

    def _on_output_gradients(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        self.grad_output = grads = self._run(self.pre_hooks, grads)
        if not self.watches_inputs:
            changed = self._on_input_gradients((None,) * self.input_count)
            if any(grad is not None for grad in changed):
                raise RuntimeError("a backward hook returned a gradient, but no input needs one")
        return grads

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        watched = self._watch(args, self._on_input_gradients)
        self.input_count, self.watches_inputs = len(args), watched is not args
        return watched

    def watch_result(self, result: Any) -> Any:
        if isinstance(result, tuple):
            watched = self._watch(result, self._on_output_gradients)
            return result._make(watched) if hasattr(result, "_make") else type(result)(watched)
        if not isinstance(result, Tensor):
            warnings.warn(
                "backward hooks run only for a module that returns a Tensor or a tuple of them, "
                f"not {type(result).__name__}",
                stacklevel=2,
            )
        return self._watch((result,), self._on_output_gradients)[0]


def _hook_last_node(module: Any, hooks: list[Hook], result: Any) -> None:
    while not isinstance(result, Tensor):
        values = result.values() if isinstance(result, dict) else result
        result = next((x for x in values if isinstance(x, Tensor | dict | list | tuple)), None)
        if result is None:
            return
    if result.grad_fn is not None:
        for hook in hooks:
            result.grad_fn.register_hook(_WrappedHook(hook, module))


def _run_pre_hooks(module: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
    for key, hook in [*_global_forward_pre_hooks.items(), *module._forward_pre_hooks.items()]:
        if key not in module._forward_pre_hooks_with_kwargs:
            if (changed := hook(module, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        elif (changed := hook(module, args, kwargs)) is not None:
            if not isinstance(changed, tuple) or len(changed) != 2:
                raise RuntimeError(
                    f"a forward pre-hook must return None or (args, kwargs), not {changed!r}"
                )
            args, kwargs = changed
    return args, kwargs


def _run_forward_hook(
    module: Any, key: int, hook: Hook, args: Any, kwargs: Any, result: Any
) -> Any:
    if key in module._forward_hooks_with_kwargs or key in _global_forward_hooks_with_kwargs:
        return hook(module, args, kwargs, result)
    return hook(module, args, result)


def call_with_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run `forward` inside the module's hooks and the global ones."""
    result = watch = node_hooks = None
    started = []
    try:
        if module._forward_pre_hooks or _global_forward_pre_hooks:
            args, kwargs = _run_pre_hooks(module, args, kwargs)
        if (
            module._backward_hooks or module._backward_pre_hooks
            or _global_backward_hooks or _global_backward_pre_hooks
        ):  # fmt: skip
            full_hooks, node_hooks = module._get_backward_hooks()
            pre_hooks = module._get_backward_pre_hooks()
            if full_hooks or pre_hooks:
                watch = _BackwardWatch(module, full_hooks, pre_hooks)
                args = watch.watch_inputs(args)
        result = module.forward(*args, **kwargs)
        for key, hook in [*_global_forward_hooks.items(), *module._forward_hooks.items()]:
            started.append(key)
            if (changed := _run_forward_hook(module, key, hook, args, kwargs, result)) is not None:
                result = changed
    except Exception:
        always = {**_global_forward_hooks_always_called, **module._forward_hooks_always_called}
        for key, hook in [*_global_forward_hooks.items(), *module._forward_hooks.items()]:
            if key in always and key not in started:
                try:
                    _run_forward_hook(module, key, hook, args, kwargs, result)
                except Exception as error:
                    warnings.warn(
                        f"an always_call forward hook raised while handling another error: {error}",
                        stacklevel=2,
                    )
        raise
    if watch:
        result = watch.watch_result(result)
    if node_hooks:
        _hook_last_node(module, node_hooks, result)
    return result

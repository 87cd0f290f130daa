"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from ... import _C
from ..._C import Tensor
from ..parameter import Buffer, Parameter
from . import _hooks, _mirror, _state
from ._hooks import (  # noqa: F401
    Hook,
    _global_backward_hooks,
    _global_backward_pre_hooks,
    _global_buffer_registration_hooks,
    _global_forward_hooks,
    _global_forward_hooks_always_called,
    _global_forward_hooks_with_kwargs,
    _global_forward_pre_hooks,
    _global_module_registration_hooks,
    _global_parameter_registration_hooks,
    _has_any_global_hook,
    _WrappedHook,
    register_module_backward_hook,
    register_module_buffer_registration_hook,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
    register_module_module_registration_hook,
    register_module_parameter_registration_hook,
)
from ._state import _IncompatibleKeys

if TYPE_CHECKING:
    from ...utils.hooks import RemovableHandle

# Where pickles that PyTorch reads must say they are.
_WrappedHook.__module__ = _IncompatibleKeys.__module__ = __name__

_EXTRA_STATE_KEY_SUFFIX = _state.EXTRA_STATE_KEY
_HOOK_DICTS = (
    "_backward_pre_hooks", "_backward_hooks", "_forward_hooks", "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called", "_forward_pre_hooks", "_forward_pre_hooks_with_kwargs",
    "_state_dict_hooks", "_state_dict_pre_hooks", "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)  # fmt: skip
_MOVES_MIRROR = frozenset({*_mirror.REGISTRIES, "__class__", "__dict__"})
# Their instances are never members by type, and isinstance() against a metaclass is slow.
_PLAIN_TYPES = frozenset({int, float, bool, str, tuple, list, dict, type(None)})


def _addindent(text: str, spaces: int) -> str:
    return text.replace("\n", "\n" + " " * spaces)


def _forward_unimplemented(self: Module, *input: Any) -> None:
    """The computation, which every subclass defines. Call the module itself, so that hooks run."""
    raise NotImplementedError(
        f'Module [{type(self).__name__}] is missing the required "forward" function'
    )


def _registry(module: Module, registry: str, kind: str) -> dict[str, Any]:
    if registry not in module.__dict__:
        raise AttributeError(f"cannot assign {kind} before Module.__init__() call")
    _mirror.ensure_attached(module)
    members: dict[str, Any] = module.__dict__[registry]
    return members


def _check_name(module: Module, members: dict[str, Any], kind: str, name: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{kind} name should be a string. Got {type(name).__name__}")
    if not name or "." in name:
        raise KeyError(f'{kind} name can\'t be empty or contain ".", got: {name!r}')
    if name not in members and hasattr(module, name):
        raise KeyError(f"attribute '{name}' already exists")


def _check_member(value: object, expected: type, kind: str, name: str) -> None:
    if value is not None and not isinstance(value, expected):
        raise TypeError(
            f"cannot assign '{type(value).__name__}' as {kind} '{name}' "
            f"({expected.__name__} or None expected)"
        )


def _vacate(module: Module, name: str, keep: dict[str, Any]) -> None:
    """Forget whatever else goes by `name`, before it becomes one of the members in `keep`."""
    for registry in _mirror.REGISTRIES:
        if (members := module.__dict__[registry]) is not keep:
            members.pop(name, None)
    module.__dict__.pop(name, None)
    if keep is not module._buffers:
        module._non_persistent_buffers_set.discard(name)


def _overrides(module: Module, method: str) -> bool:
    return getattr(type(module), method) is not getattr(Module, method)


class Module:
    """Something with a `forward` method, and a tree of parameters, buffers and other modules.

    Assigning a `Parameter`, `Buffer` or `Module` to an attribute registers it, after which the
    tree is converted, saved and switched between training and evaluation as one.
    """

    dump_patches: bool = False
    call_super_init: bool = False
    _version: int = 1
    _compiled_call_impl: Callable[..., Any] | None = None

    training: bool
    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]
    _is_full_backward_hook: bool | None

    forward: Callable[..., Any] = _forward_unimplemented
    __call__: Callable[..., Any] = _C._module_call_method

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            given = ", ".join([*map(repr, args), *kwargs])
            raise TypeError(f"{type(self).__name__}.__init__() got unexpected arguments: {given}")
        attributes = self.__dict__
        if "_parameters" in attributes:
            _mirror.detach(self)
        attributes.update(
            {registry: _mirror.Members() for registry in _mirror.REGISTRIES},
            training=True,
            _non_persistent_buffers_set=set(),
            _is_full_backward_hook=None,
        )
        for name in _HOOK_DICTS:
            attributes[name] = OrderedDict()
        _mirror.attach(self)
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    # Members

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. None reserves the name, and stays out of the state dict."""
        parameters = _registry(self, "_parameters", "parameter")
        _check_name(self, parameters, "parameter", name)
        _check_member(param, Parameter, "parameter", name)
        if param is not None:
            if param.grad_fn is not None:
                raise ValueError(f"Cannot assign non-leaf Tensor to parameter '{name}'")
            param = _hooks.filtered(_global_parameter_registration_hooks, self, name, param)
        parameters[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add state that is not trained. Only a `persistent` buffer is in the state dict."""
        buffers = _registry(self, "_buffers", "buffer")
        _check_name(self, buffers, "buffer", name)
        if not hasattr(tensor, "__torch_function__"):
            _check_member(tensor, Tensor, "buffer", name)
        buffers[name] = _hooks.filtered(_global_buffer_registration_hooks, self, name, tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        children = _registry(self, "_modules", "module")
        _check_member(module, Module, "child module", name)
        _check_name(self, children, "module", name)
        children[name] = _hooks.filtered(_global_module_registration_hooks, self, name, module)

    def register_module(self, name: str, module: Module | None) -> None:
        """Another name for `add_module`."""
        self.add_module(name, module)

    def __getattr__(self, name: str) -> Any:
        attributes = self.__dict__
        for registry in _mirror.REGISTRIES:
            if name in attributes.get(registry, ()):
                return attributes[registry][name]
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = self.__dict__
        plain = type(value) in _PLAIN_TYPES
        if name in attributes.get("_parameters", ()) or (
            not plain and isinstance(value, Parameter)
        ):
            _check_member(value, Parameter, "parameter", name)
            _vacate(self, name, _registry(self, "_parameters", "parameters"))
            self.register_parameter(name, value)
        elif name in attributes.get("_modules", ()) or isinstance(value, Module):
            _check_member(value, Module, "child module", name)
            _vacate(self, name, children := _registry(self, "_modules", "module"))
            children[name] = _hooks.filtered(_global_module_registration_hooks, self, name, value)
        elif not plain and isinstance(value, Buffer):
            self.register_buffer(name, value, value.persistent)
        elif name in attributes.get("_buffers", ()):
            if name in self._non_persistent_buffers_set:
                self.register_buffer(name, value, False)
            else:  # overrides of register_buffer need not take a third argument
                self.register_buffer(name, value)
        elif name in _MOVES_MIRROR and (name == "__dict__" or "_modules" in attributes):
            _mirror.detach(self)
            try:
                super().__setattr__(name, value)
            finally:
                if isinstance(self, Module) and "_modules" in self.__dict__:
                    _mirror.update(self)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        for registry in _mirror.REGISTRIES:
            if name in self.__dict__.get(registry, ()):
                del _registry(self, registry, "a member")[name]
                self._non_persistent_buffers_set.discard(name)
                return
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        names = {*dir(type(self)), *vars(self), *self._parameters, *self._buffers, *self._modules}
        return sorted(name for name in names if not name[0].isdigit())

    def __getstate__(self) -> dict[str, Any]:
        state = _mirror.without_copies(self.__dict__)
        state.pop("_compiled_call_impl", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        _mirror.detach(self)
        attributes = self.__dict__
        attributes.update(_mirror.without_copies(state))
        for name in _HOOK_DICTS:
            attributes.setdefault(name, OrderedDict())
        attributes.setdefault("_non_persistent_buffers_set", set())
        attributes.setdefault("_is_full_backward_hook", None)
        for registry in _mirror.REGISTRIES:
            if type(members := attributes.get(registry, {})) in (dict, OrderedDict):
                attributes[registry] = _mirror.Members(members)
        _mirror.attach(self)

    def get_submodule(self, target: str) -> Module:
        """The descendant with this dotted name. The empty name is the module itself."""
        module = self
        for name in target.split(".") if target else ():
            if not hasattr(module, name):
                raise AttributeError(f"{module._get_name()} has no attribute `{name}`")
            module = getattr(module, name)
            if not isinstance(module, Module):
                raise AttributeError(f"`{name}` is not an nn.Module")
        return module

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put `module` at this dotted name, where if `strict` there must already be one."""
        if not target or not isinstance(module, Module):
            raise ValueError(
                f"set_submodule needs a name and a Module, got {target!r} and {type(module)}"
            )
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter with this dotted name."""
        path, _, name = target.rpartition(".")
        found = getattr(self.get_submodule(path), name)
        if not isinstance(found, Parameter):
            raise AttributeError(f"`{name}` is not an nn.Parameter")
        return found

    def get_buffer(self, target: str) -> Tensor:
        """The buffer with this dotted name."""
        path, _, name = target.rpartition(".")
        found = getattr(owner := self.get_submodule(path), name)
        if name not in owner._buffers:
            raise AttributeError(f"`{name}` is not a buffer")
        return found

    # Walking the tree

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and its descendants with their dotted names, parents first."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                path = f"{prefix}.{name}" if prefix else name
                yield from child.named_modules(memo, path, remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """This module and its descendants, parents first."""
        options: Any = {} if remove_duplicate else {"remove_duplicate": False}
        return (module for _, module in self.named_modules(**options))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The distinct modules directly inside this one, with their names."""
        seen = {id(None)}
        for name, child in self._modules.items():
            if id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def children(self) -> Iterator[Module]:
        """The distinct modules directly inside this one."""
        return (child for _, child in self.named_children())

    def _named_members(
        self,
        get_members_fn: Callable[[Module], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        seen: dict[int, object] = {}
        owners: Iterable[tuple[str, Module]] = [(prefix, self)]
        if recurse:
            owners = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate)
        for path, owner in owners:
            for name, member in get_members_fn(owner):
                if member is not None and not (remove_duplicate and id(member) in seen):
                    seen[id(member)] = member
                    yield f"{path}.{name}" if path else name, member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their dotted names."""
        yield from self._named_members(
            lambda owner: owner._parameters.items(), prefix, recurse, remove_duplicate
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The distinct parameters of this module and, if `recurse`, its descendants."""
        if recurse and (found := _C._list_parameters(self)) is not None:
            yield from found
        else:
            yield from (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their dotted names."""
        yield from self._named_members(
            lambda owner: owner._buffers.items(), prefix, recurse, remove_duplicate
        )

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The distinct buffers of this module and, if `recurse`, its descendants."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every descendant and then on this module, children before parents."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Set `training` throughout the tree."""
        if not isinstance(mode, bool):
            raise ValueError(f"training mode is expected to be boolean, got {mode!r}")
        # Programs switch modes at every step, and a write makes the next call look the module over.
        if self.__dict__.get("training") is not mode:
            self.training = mode
        if self._modules or type(self).children is not Module.children:
            for child in self.children():
                child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Say whether autograd follows the parameters."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the parameters' gradients, or fill them with zeros."""
        if set_to_none:
            _C._drop_gradients(self.parameters())
            return
        for parameter in self.parameters():
            if (grad := parameter.grad) is not None:
                (grad.requires_grad_(False) if grad.is_leaf else grad.detach_()).zero_()

    # Conversion

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        for child in self.children() if recurse else ():
            child._apply(fn)
        _state.convert_own_tensors(self, fn)
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Convert in place, with the arguments of `Tensor.to`. Integer tensors keep their dtype."""
        return self._apply(_state.conversion(args, kwargs))

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        """Move to `device` without copying, which leaves the elements unset."""
        return self._apply(lambda tensor: _C.empty_like(tensor, device=device), recurse=recurse)

    def cpu(self) -> Self:
        """Move to the CPU."""
        return self._apply(lambda tensor: tensor.cpu())

    def cuda(self, device: Any = None) -> Self:
        """Raises as `Tensor.cuda` does, unless there is no tensor to move."""
        return self._apply(lambda tensor: tensor.cuda(device))

    def type(self, dst_type: Any) -> Self:
        """Cast every parameter and buffer, integer ones too."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def float(self) -> Self:
        """Cast the floating-point tensors to float32."""
        return self._apply(lambda x: x.float() if x.is_floating_point() else x)

    def double(self) -> Self:
        """Cast the floating-point tensors to float64."""
        return self._apply(lambda x: x.double() if x.is_floating_point() else x)

    def half(self) -> Self:
        """Cast the floating-point tensors to float16."""
        return self._apply(lambda x: x.half() if x.is_floating_point() else x)

    def bfloat16(self) -> Self:
        """Cast the floating-point tensors to bfloat16."""
        return self._apply(lambda x: x.bfloat16() if x.is_floating_point() else x)

    def share_memory(self) -> Self:
        """Move every tensor to memory that other processes can map."""
        return self._apply(lambda tensor: tensor.share_memory_())

    # Calls and their hooks

    def _wrapped_call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        return (self._compiled_call_impl or self._call_impl)(*args, **kwargs)

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        return _hooks.call_with_hooks(self, args, kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Check the options of `rushlight.compile`. The module goes on running eagerly."""
        import rushlight

        rushlight.compile(self._call_impl, *args, **kwargs)

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args[, kwargs])` before `forward`. It may return new arguments."""
        marks = (self._forward_pre_hooks_with_kwargs, with_kwargs)
        return _hooks.add_hook(self._forward_pre_hooks, hook, marks, prepend=prepend)

    def register_forward_hook(
        self,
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

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` as backward reaches the module. It may replace them."""
        return _hooks.add_hook(self._backward_pre_hooks, hook, prepend=prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` as backward leaves the module."""
        self._choose_backward_hooks(full=True)
        return _hooks.add_hook(self._backward_hooks, hook, prepend=prepend)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """The older form, which sees only the gradients around the module's last operation."""
        self._choose_backward_hooks(full=False)
        return _hooks.add_hook(self._backward_hooks, hook)

    def _choose_backward_hooks(self, *, full: bool) -> None:
        if self._is_full_backward_hook not in (None, full):
            raise RuntimeError("cannot use both regular and full backward hooks on one Module")
        self._is_full_backward_hook = full

    def _get_backward_hooks(self) -> tuple[list[Hook], list[Hook]]:
        full: list[Hook] = []
        partial: list[Hook] = []
        for key, hook in _global_backward_hooks.items():
            (partial if key in _hooks._global_backward_hooks_not_full else full).append(hook)
        (full if self._is_full_backward_hook else partial).extend(self._backward_hooks.values())
        return full, partial

    def _get_backward_pre_hooks(self) -> list[Hook]:
        return [*_global_backward_pre_hooks.values(), *self._backward_pre_hooks.values()]

    # State dicts

    def get_extra_state(self) -> Any:
        """Override this and `set_extra_state` to keep any other object in the state dict."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Receives what `get_extra_state` returned."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state()")

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before the module's state is collected."""
        return _hooks.add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)` to edit the state in place."""
        handle = self._register_state_dict_hook(_WrappedHook(hook))
        self._state_dict_hooks[handle.id]._from_public_api = True
        return handle

    def _register_state_dict_hook(self, hook: Hook) -> RemovableHandle:
        return _hooks.add_hook(self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook` with the module and the arguments of `_load_from_state_dict`, before it."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(
        self, hook: Hook, with_module: bool = False
    ) -> RemovableHandle:
        wrapped = _WrappedHook(hook, self if with_module else None)
        return _hooks.add_hook(self._load_state_dict_pre_hooks, wrapped)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` after loading. It may edit the lists in place."""
        return _hooks.add_hook(self._load_state_dict_post_hooks, hook)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in _state.persistent_tensors(self):
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if _overrides(self, "get_extra_state"):
            destination[prefix + _EXTRA_STATE_KEY_SUFFIX] = self.get_extra_state()

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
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
        self,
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
        own = dict(_state.persistent_tensors(self))
        for name, target in own.items():
            if (key := prefix + name) in state_dict and (
                problem := _state.load_tensor(self, name, target, state_dict[key], assign)
            ):
                sized = problem.startswith("copying")
                error_msgs.append(f"{'size mismatch for' if sized else 'loading'} {key}: {problem}")
        expected = [prefix + name for name in own]
        if _overrides(self, "set_extra_state"):
            expected.append(key := prefix + _EXTRA_STATE_KEY_SUFFIX)
            if key in state_dict:
                self.set_extra_state(state_dict[key])
        if strict:
            missing_keys.extend(key for key in expected if key not in state_dict)
            for key in state_dict:
                child, dot, _ = key[len(prefix) :].partition(".")
                if key.startswith(prefix) and not (
                    child in self._modules if dot else key in expected
                ):
                    unexpected_keys.append(key)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copy values from `state_dict`, or with `assign` adopt its tensors.

        Shapes must match, and if `strict` so must the sets of keys.
        """
        return _state.load_tree(self, state_dict, strict, assign)

    # Printing

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """The module's own settings, for its `repr`."""
        return ""

    def __repr__(self) -> str:
        settings = self.extra_repr()
        if not self._modules and "\n" not in settings:
            return f"{self._get_name()}({settings})"
        lines = [settings] if settings else []
        lines += [f"({name}): {child!r}" for name, child in self._modules.items()]
        return _addindent("\n".join([f"{self._get_name()}(", *lines]), 2) + "\n)"


_mirror.remember_usual_class(Module)
_C._set_up_modules(
    dict(vars(Module)),
    (
        _global_forward_pre_hooks,
        _global_forward_hooks,
        _global_backward_pre_hooks,
        _global_backward_hooks,
    ),
    _mirror.Members,
    _mirror.update,
)

"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar

import rushlight as torch

from ... import _C
from ..._C import Tensor
from ..parameter import Buffer, Parameter
from . import _hook_methods, _hooks, _state, _state_methods
from ._hooks import Hook as _Hook  # noqa: F401
from ._hooks import (
    _global_backward_hooks,
    _global_backward_pre_hooks,
    _global_buffer_registration_hooks,
    _global_forward_hooks,
    _global_forward_pre_hooks,
    _global_module_registration_hooks,
    _global_parameter_registration_hooks,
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
from ._members import REGISTRIES as _REGISTRIES
from ._members import (
    _CallSignature,
    _check_member,
    _check_name,
    _is_marked,
    _own_buffers,
    _own_parameters,
    _registry,
    _vacate,
)
from ._state import _IncompatibleKeys

__all__ = [
    "Module", "register_module_backward_hook", "register_module_buffer_registration_hook",
    "register_module_forward_hook", "register_module_forward_pre_hook",
    "register_module_full_backward_hook", "register_module_full_backward_pre_hook",
    "register_module_module_registration_hook", "register_module_parameter_registration_hook",
]  # fmt: skip

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Where pickles that PyTorch reads must say they are.
_WrappedHook.__module__ = _IncompatibleKeys.__module__ = __name__

_EXTRA_STATE_KEY_SUFFIX = _state.EXTRA_STATE_KEY
_HOOK_DICTS = (
    "_backward_pre_hooks", "_backward_hooks", "_forward_hooks", "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called", "_forward_pre_hooks", "_forward_pre_hooks_with_kwargs",
    "_state_dict_hooks", "_state_dict_pre_hooks", "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)  # fmt: skip
# Their instances are never members by type, and isinstance() against a metaclass is slow.
_PLAIN_TYPES = frozenset({int, float, bool, str, tuple, list, dict, type(None)})


def _addindent(text: str, spaces: int) -> str:
    return text.replace("\n", "\n" + " " * spaces)


def _forward_unimplemented(self: Module, *input: Any) -> None:
    """The computation, which every subclass defines. Call the module itself, so that hooks run."""
    raise NotImplementedError(
        f'Module [{type(self).__name__}] is missing the required "forward" function'
    )


def _as_method(function: _Function) -> _Function:
    """Name `function` as `Module`'s own. A mixin would add a base that PyTorch lacks."""
    function.__module__, function.__qualname__ = __name__, f"Module.{function.__name__}"
    return function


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
    __signature__ = _CallSignature()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            given = ", ".join([*map(repr, args), *kwargs])
            raise TypeError(f"{type(self).__name__}.__init__() got unexpected arguments: {given}")
        attributes = self.__dict__
        attributes.update(
            training=True,
            _parameters={},
            _buffers={},
            _modules={},
            _non_persistent_buffers_set=set(),
            _is_full_backward_hook=None,
        )
        for name in _HOOK_DICTS:
            attributes[name] = OrderedDict()
        _C._tune_module_class(type(self))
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
        for registry in _REGISTRIES:
            if name in (members := attributes.get(registry, ())):
                return members[name]
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = self.__dict__
        plain = type(value) in _PLAIN_TYPES or (type(value) is Tensor and not _is_marked(value))
        if name in attributes.get("_parameters", ()) or (
            not plain and isinstance(value, Parameter)
        ):
            _check_member(value, Parameter, "parameter", name)
            _vacate(self, name, _registry(self, "_parameters", "parameters"))
            self.register_parameter(name, value)
        elif name in attributes.get("_modules", ()) or (not plain and isinstance(value, Module)):
            _check_member(value, Module, "child module", name)
            _vacate(self, name, children := _registry(self, "_modules", "module"))
            children[name] = _hooks.filtered(_global_module_registration_hooks, self, name, value)
        elif (is_new := not plain and isinstance(value, Buffer)) or name in attributes.get(
            "_buffers", ()
        ):
            if value.persistent if is_new else name not in self._non_persistent_buffers_set:
                # An override need not take a third argument.
                self.register_buffer(name, value)
            else:
                self.register_buffer(name, value, False)
        else:
            super().__setattr__(name, value)
            if name == "__class__" and isinstance(self, Module):
                _C._tune_module_class(value)

    def __delattr__(self, name: str) -> None:
        for registry in _REGISTRIES:
            if name in self.__dict__.get(registry, ()):
                del _registry(self, registry, "a member")[name]
                self._non_persistent_buffers_set.discard(name)
                return
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        names = {*dir(type(self)), *vars(self), *self._parameters, *self._buffers, *self._modules}
        return sorted(name for name in names if not name[0].isdigit())

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__.copy()
        state.pop("_compiled_call_impl", None)
        # A weight that a hook computes at each call has a history, which cannot be copied.
        for hook in state.get("_forward_pre_hooks", {}).values():
            if isinstance(state.get(name := getattr(hook, "_computed_name", "")), Tensor):
                state[name] = state[name].detach()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = self.__dict__
        attributes.update(state)
        # Format version 1: a class's own `__getstate__` also stored each member as an attribute.
        for members in attributes.pop("_mirrored", ()):
            for name in members:
                attributes.pop(name, None)
        for name in _HOOK_DICTS:
            if name not in attributes:
                attributes[name] = OrderedDict()
        attributes.setdefault("_non_persistent_buffers_set", set())
        attributes.setdefault("_is_full_backward_hook", None)
        for registry in _REGISTRIES:
            if type(members := attributes.setdefault(registry, {})) is OrderedDict:
                attributes[registry] = dict(members)
        _C._tune_module_class(type(self))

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
        seen = set()
        for name, child in self._modules.items():
            if child is not None and (key := id(child)) not in seen:
                seen.add(key)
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
        return self._named_members(_own_parameters, prefix, recurse, remove_duplicate)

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
        return self._named_members(_own_buffers, prefix, recurse, remove_duplicate)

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
        if not _C._set_training(self, mode):
            self.training = mode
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
            _C._clear_gradients(self.parameters())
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
        """Compile this module's calls in place, with the options of `rushlight.compile`."""
        options = {"name": type(self).__qualname__, **kwargs}
        self._compiled_call_impl = torch.compile(self._call_impl, *args, **options)

    register_forward_pre_hook = _as_method(_hook_methods.register_forward_pre_hook)
    register_forward_hook = _as_method(_hook_methods.register_forward_hook)
    register_full_backward_pre_hook = _as_method(_hook_methods.register_full_backward_pre_hook)
    register_full_backward_hook = _as_method(_hook_methods.register_full_backward_hook)
    register_backward_hook = _as_method(_hook_methods.register_backward_hook)
    _choose_backward_hooks = _as_method(_hook_methods._choose_backward_hooks)
    _get_backward_hooks = _as_method(_hook_methods._get_backward_hooks)
    _get_backward_pre_hooks = _as_method(_hook_methods._get_backward_pre_hooks)

    # State dicts

    get_extra_state = _as_method(_state_methods.get_extra_state)
    set_extra_state = _as_method(_state_methods.set_extra_state)
    register_state_dict_pre_hook = _as_method(_state_methods.register_state_dict_pre_hook)
    register_state_dict_post_hook = _as_method(_state_methods.register_state_dict_post_hook)
    _register_state_dict_hook = _as_method(_state_methods._register_state_dict_hook)
    register_load_state_dict_pre_hook = _as_method(_state_methods.register_load_state_dict_pre_hook)
    _register_load_state_dict_pre_hook = _as_method(
        _state_methods._register_load_state_dict_pre_hook
    )
    register_load_state_dict_post_hook = _as_method(
        _state_methods.register_load_state_dict_post_hook
    )
    _save_to_state_dict = _as_method(_state_methods._save_to_state_dict)
    state_dict = _as_method(_state_methods.state_dict)
    _load_from_state_dict = _as_method(_state_methods._load_from_state_dict)
    load_state_dict = _as_method(_state_methods.load_state_dict)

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


_C._set_up_modules(
    Module,
    (
        _global_forward_pre_hooks,
        _global_forward_hooks,
        _global_backward_pre_hooks,
        _global_backward_hooks,
    ),
)

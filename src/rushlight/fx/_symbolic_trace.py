"""Runs a module's `forward` on proxies, and keeps the graph of what it did."""

from __future__ import annotations

import functools
import inspect
import itertools
import math
import operator
import sys
import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import rushlight as torch

from .._C import Tensor
from ..nn import Module, Parameter, Sequential
from . import _patching
from ._compatibility import compatibility as compatibility
from .graph import Graph
from .graph_module import GraphModule
from .node import Argument, base_types, has_side_effect
from .proxy import ParameterProxy, Proxy, TracerBase, _tracer_among

__all__ = [
    "PH",
    "PHBase",
    "ProxyableClassMeta",
    "Tracer",
    "is_fx_tracing",
    "symbolic_trace",
    "wrap",
]

_Same = TypeVar("_Same")
_Concrete = dict[str, Any] | tuple[Any, ...] | None
_STARS: dict[Any, str] = {
    inspect.Parameter.VAR_POSITIONAL: "*",
    inspect.Parameter.VAR_KEYWORD: "**",
}

# Subclasses that override `trace` build it from these.
_Patcher, _autowrap_check = _patching.Patcher, _patching.patch_scope
_patch_wrapped_functions = _patching.patch_wrapped_functions
_orig_module_call, _orig_module_getattr = Module.__call__, Module.__getattr__
_tracing = threading.local()


class PHBase:
    """Marks a part of `concrete_args` that stays an input."""

    def __repr__(self) -> str:
        return "PH"


PH = PHBase()


class ProxyableClassMeta(type):
    """A metaclass whose classes record their construction from traced values as a call."""

    def __init__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> None:
        super().__init__(name, bases, members)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if tracer := _tracer_among(args, kwargs):
            return tracer.create_proxy("call_function", cls, args, kwargs)
        return super().__call__(*args, **kwargs)


def is_fx_tracing() -> bool:
    """Whether this thread is inside `Tracer.trace`."""
    return getattr(_tracing, "is_active", False)


is_fx_symbolic_tracing = is_fx_tracing


def wrap(fn_or_name: _Same) -> _Same:
    """Record this file's calls of a function as single nodes. Use it at the top level."""
    name = fn_or_name if isinstance(fn_or_name, str) else getattr(fn_or_name, "__name__", None)
    if name is None:
        raise RuntimeError(f"wrap takes a function or its name, not {fn_or_name!r}")
    caller = sys._getframe(1)
    if caller.f_code.co_name != "<module>":
        raise NotImplementedError("wrap works only at the top level of a module")
    _patching.wrapped_names[id(caller.f_globals), name] = caller.f_globals
    return fn_or_name


@has_side_effect
def _assert_is_none(value: Any, msg: str) -> None:
    torch._assert(value is None, msg)


def _with_plain_parameters(function: FunctionType) -> FunctionType:
    """`function` with every parameter an ordinary one, so that one proxy can be all of `*args`."""
    code, variadic = function.__code__, inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
    count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags & variadic).bit_count()
    flags = code.co_flags & ~variadic
    plain = code.replace(
        co_argcount=count, co_posonlyargcount=0, co_kwonlyargcount=0, co_flags=flags
    )
    return FunctionType(plain, function.__globals__, closure=function.__closure__)


def _tensors_of(root: Module) -> Iterator[tuple[str, Tensor]]:
    yield from itertools.chain(root.named_parameters(), root.named_buffers())
    for path, module in root.named_modules():
        for name, value in vars(module).items():
            if isinstance(value, Tensor):
                yield f"{path}.{name}" if path else name, value


class Tracer(TracerBase):
    """Traces a module or function. `is_leaf_module` says which submodules stay single calls.

    The public functions of `autowrap_modules`, and `autowrap_functions`, stay single calls too.
    With `param_shapes_constant`, the shapes of parameters are numbers rather than proxies.
    """

    root: Module
    submodule_paths: dict[Module, str] | None = None
    tensor_attrs: dict[Any, str]

    def __init__(
        self,
        autowrap_modules: Iterable[ModuleType] = (math,),
        autowrap_functions: Iterable[Callable[..., Any]] = (),
        param_shapes_constant: bool = False,
    ) -> None:
        self._autowrap_search = list(autowrap_modules)
        self._autowrap_functions = list(autowrap_functions)
        for module in self._autowrap_search:
            public = (value for name, value in vars(module).items() if not name.startswith("_"))
            # A class must stay itself, for `isinstance`.
            self._autowrap_functions += filter(inspect.isroutine, public)
        self._autowrap_function_ids = set(map(id, self._autowrap_functions))
        self.param_shapes_constant = param_shapes_constant
        self.module_stack = OrderedDict()
        self.num_calls: dict[str, int] = {}
        self.tensor_attrs = {}

    def is_leaf_module(self, m: Module, module_qualified_name: str) -> bool:
        """Whether a call of `m` is one node. The layers of `nn` are, except `Sequential`."""
        return m.__module__.startswith(f"{torch.__name__}.nn.") and not isinstance(m, Sequential)

    def path_of_module(self, mod: Module) -> str:
        """The dotted name of `mod` in the root."""
        if not self.submodule_paths or mod not in self.submodule_paths:
            self.submodule_paths = {module: path for path, module in self.root.named_modules()}
        if mod not in self.submodule_paths:
            raise NameError(f"this {mod._get_name()} module is not installed as a submodule")
        return self.submodule_paths[mod]

    def get_fresh_qualname(self, prefix: str) -> str:
        """A name that starts with `prefix`, and that the root does not have."""
        names = (f"{prefix}{number}" for number in itertools.count())
        return next(name for name in names if not hasattr(self.root, name))

    def _path_of_tensor(self, tensor: Tensor) -> str | None:
        # The traced code may have registered it since the last look.
        if tensor not in self.tensor_attrs:
            for path, member in _tensors_of(self.root):
                self.tensor_attrs.setdefault(member, path)
        return self.tensor_attrs.get(tensor)

    def create_arg(self, a: Any) -> Argument:
        """`a` as a node can hold it. A tensor that the root lacks becomes an attribute of it."""
        if isinstance(a, Module):
            return self.create_node("get_attr", self.path_of_module(a), (), {})
        if isinstance(a, tuple) and hasattr(a, "_make"):
            return self.create_node("call_function", type(a), self.create_arg(tuple(a)), {})
        if not isinstance(a, Tensor):
            return super().create_arg(a)
        if (path := self._path_of_tensor(a)) is None:
            if isinstance(a, Parameter):
                raise NameError("a parameter is not a member of the module that is being traced")
            path = self.tensor_attrs[a] = self.get_fresh_qualname("_tensor_constant")
            setattr(self.root, path, a)
        return self.create_node("get_attr", path, (), {})

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: dict[str, Proxy]) -> Any:
        """What traced code gets for a module's member: a proxy for a parameter, else the member."""
        is_parameter = isinstance(attr_val, Parameter)
        is_traced = is_parameter or (self.proxy_buffer_attributes and isinstance(attr_val, Tensor))
        if not is_traced or (path := self._path_of_tensor(attr_val)) is None:
            return attr_val
        if path not in parameter_proxy_cache:
            proxy = self.create_proxy("get_attr", path, (), {})
            if is_parameter and self.param_shapes_constant:
                proxy = ParameterProxy(self, proxy.node, path, attr_val)
            parameter_proxy_cache[path] = proxy
        return parameter_proxy_cache[path]

    def call_module(
        self, m: Module, forward: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Record the call of a leaf, or trace through `forward`."""
        path = self.path_of_module(m)
        earlier = self.num_calls[path] = self.num_calls.get(path, -1) + 1
        key = f"{path}@{earlier}" if earlier else path
        self.module_stack[key] = (path, type(m))
        try:
            if self.is_leaf_module(m, path):
                return self.create_proxy("call_module", path, args, kwargs)
            return forward(*args, **kwargs)
        finally:
            del self.module_stack[key]

    def _specialise(self, name: str, actual: Proxy, assumed: Any) -> Any:
        """What traced code gets for an argument in `concrete_args`. The graph checks the value."""
        if isinstance(assumed, PHBase):
            return actual
        message = f"{name} has been specialized to have value {assumed!r}, and was given another"
        if assumed is None:
            self.create_proxy("call_function", _assert_is_none, (actual, message), {})
            return None
        if type(assumed) not in (dict, list, tuple):
            if isinstance(assumed, base_types):
                is_same = self.create_proxy("call_function", operator.eq, (actual, assumed), {})
                self.create_proxy("call_function", torch._assert, (is_same, message), {})
            else:
                warnings.warn(f"the graph cannot check that {name} stays the same", stacklevel=2)
            return assumed
        self._specialise(name, self.create_proxy("call_function", len, (actual,), {}), len(assumed))
        keys = list(assumed) if type(assumed) is dict else range(len(assumed))
        items = [self._specialise(name, actual[key], assumed[key]) for key in keys]
        return (
            dict(zip(keys, items, strict=True)) if type(assumed) is dict else type(assumed)(items)
        )

    def create_args_for_root(
        self, root_fn: Callable[..., Any], is_module: bool, concrete_args: _Concrete = None
    ) -> tuple[Callable[..., Any], list[Any]]:
        """Add a placeholder for each parameter. Returns a function, and what to call it with."""
        is_bare = isinstance(root_fn, FunctionType) and not hasattr(root_fn, "__wrapped__")
        # Behind a decorator nothing can stand for `*args`, so the graph takes none.
        parameters = inspect.signature(root_fn).parameters
        kept = [each for each in parameters.values() if is_bare or each.kind not in _STARS]
        if is_module and (not kept or kept[0].kind in _STARS):
            raise RuntimeError("the traced method needs a parameter for the module itself")
        values: dict[str, Any] = {each.name: self.root for each in kept[:is_module]}
        inputs = kept[is_module:]
        if isinstance(concrete_args, tuple):
            concrete_args = dict(zip([each.name for each in inputs], concrete_args, strict=True))
        for each in inputs:
            annotation = None if each.annotation is each.empty else each.annotation
            target = _STARS.get(each.kind, "") + each.name
            values[each.name] = self.create_proxy("placeholder", target, (), {}, None, annotation)
            if each.default is not each.empty:
                values[each.name].node.args = (each.default,)
        for name, assumed in (concrete_args or {}).items():
            if name in values:
                values[name] = self._specialise(name, values[name], assumed)

        def call(*arguments: Any) -> Any:
            named = dict(zip(values, arguments, strict=True))
            if is_bare:
                return _with_plain_parameters(root_fn)(**named)  # type: ignore[arg-type]
            by_position = [named.pop(p.name) for p in kept if p.kind is not p.KEYWORD_ONLY]
            return root_fn(*by_position, **named)

        return call, list(values.values())

    def _patch(self, patcher: _patching.Patcher, function: Any) -> None:
        proxies: dict[str, Proxy] = {}

        def enter(code: Any) -> None:
            scope = getattr(inspect.unwrap(code), "__globals__", {})
            _autowrap_check(patcher, scope, self._autowrap_function_ids)

        def read_member(module: Module, name: str) -> Any:
            return self.getattr(name, _orig_module_getattr(module, name), proxies)

        def call_member(module: Module, /, *args: Any, **kwargs: Any) -> Any:
            enter(module.forward)
            run = functools.partial(_orig_module_call, module)
            return self.call_module(module, run, args, kwargs)

        patcher.callback(setattr, _tracing, "is_active", is_fx_tracing())
        _tracing.is_active = True
        patcher.patch_method(Module, "__getattr__", read_member, deduplicate=False)
        patcher.patch_method(Module, "__call__", call_member, deduplicate=False)
        _patch_wrapped_functions(patcher)
        enter(function)
        for module in self._autowrap_search:
            _autowrap_check(patcher, vars(module), self._autowrap_function_ids)

    def trace(self, root: Module | Callable[..., Any], concrete_args: _Concrete = None) -> Graph:
        """The graph of `root`. Its attributes are those of `self.root` afterwards."""
        is_module = isinstance(root, Module)
        self.root = root if isinstance(root, Module) else Module()
        function = getattr(type(root), self.traced_func_name) if is_module else root
        self.graph = Graph(tracer_cls=type(self))
        self.submodule_paths = {module: path for path, module in self.root.named_modules()}
        self.tensor_attrs, self.num_calls = {}, {}
        call, arguments = self.create_args_for_root(function, is_module, concrete_args)
        annotation = getattr(function, "__annotations__", {}).get("return")
        with _Patcher() as patcher:
            self._patch(patcher, function)
            result = self.create_arg(call(*arguments))
            self.create_node("output", "output", (result,), {}, type_expr=annotation)
        return self.graph


def symbolic_trace(
    root: Module | Callable[..., Any], concrete_args: _Concrete = None
) -> GraphModule:
    """A module that computes what `root` does, from a graph of its operations.

    `concrete_args` fixes arguments by name, so that the code may branch on them.
    """
    tracer = Tracer()
    graph = tracer.trace(root, concrete_args)
    return GraphModule(tracer.root, graph, getattr(root, "__name__", type(root).__name__))

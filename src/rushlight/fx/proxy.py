"""Values that record what is done to them as nodes, and the tracer that they report to."""

from __future__ import annotations

import dataclasses
import dis
import enum
import inspect
import numbers
import operator
import os
import sys
import traceback
from collections import OrderedDict
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import rushlight as torch

from .. import _C
from ._naming import _library_path
from ._source import _INFIX, _PREFIX
from .graph import Graph
from .node import Argument, Node, Target, _leaves_of, base_types

__all__ = [
    "Attribute",
    "GraphAppendingTracer",
    "ParameterProxy",
    "Proxy",
    "TraceError",
    "TracerBase",
]

_Args = tuple[Any, ...]
_Kwargs = dict[str, Any]
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
# PyTorch's graphs hold these calls as they were written. See `_spell_out`.
_RECORDED_AS_WRITTEN = frozenset({
    "adaptive_avg_pool1d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "bilinear", "one_hot",
    "cosine_similarity", "pairwise_distance", "pdist", "scaled_dot_product_attention", "softshrink",
})  # fmt: skip


class TraceError(ValueError):
    """The traced code needs the value of a proxy, which has none."""


class TracerBase:
    """Turns the operations on proxies into nodes of `graph`. Subclasses change how."""

    graph: Graph
    record_stack_traces = False
    check_mutable_operations = False
    trace_asserts = False
    proxy_buffer_attributes = False
    traced_func_name = "forward"
    # The path and class of each module whose call is being traced.
    module_stack: OrderedDict[str, tuple[str, type]] = OrderedDict()  # noqa: RUF012

    def create_node(
        self,
        kind: str,
        target: Target,
        args: _Args,
        kwargs: _Kwargs,
        name: str | None = None,
        type_expr: Any = None,
    ) -> Node:
        """Add a node, from arguments that `create_arg` has converted."""
        if self.check_mutable_operations and kwargs.get("out") is not None:
            raise RuntimeError(f"Tried to trace mutable operation {target}, which is given `out`")
        node = self.graph.create_node(kind, target, args, kwargs, name, type_expr)
        if self.module_stack:
            node.meta["nn_module_stack"] = self.module_stack.copy()
        if self.record_stack_traces:
            package = os.path.dirname(torch.__file__) + os.sep
            outside = [f for f in traceback.extract_stack() if not f.filename.startswith(package)]
            node.stack_trace = "".join(traceback.format_list(outside))
        return node

    def proxy(self, node: Node) -> Proxy:
        """The value that stands for `node`."""
        return Proxy(node, self)

    def create_proxy(
        self,
        kind: str,
        target: Target,
        args: _Args,
        kwargs: _Kwargs,
        name: str | None = None,
        type_expr: Any = None,
        proxy_factory_fn: Callable[[Node], Proxy] | None = None,
    ) -> Proxy:
        """Record one operation, and return its result."""
        inputs = self.create_arg(tuple(args)), self.create_arg(kwargs)
        make = proxy_factory_fn or self.proxy
        return make(self.create_node(kind, target, *inputs, name, type_expr))

    def create_arg(self, a: Any) -> Argument:
        """`a` as a node can hold it: constants and nodes, in tuples, lists, dicts and slices."""
        if isinstance(a, Proxy):
            return a.node
        if hasattr(type(a), "__fx_create_arg__"):
            return a.__fx_create_arg__(self)
        if isinstance(a, (*base_types, Node, torch.Tensor, torch.Size, enum.Enum, numbers.Number)):
            return a
        if isinstance(a, tuple | list):
            rebuild = list if isinstance(a, list) else getattr(a, "_make", tuple)
            return rebuild([self.create_arg(item) for item in a])
        if isinstance(a, dict):
            keys = [self.create_arg(key) for key in a]
            if any(isinstance(leaf, Node) for leaf in _leaves_of(keys)):
                raise RuntimeError(f"the keys of a dict cannot contain a Node, as {keys} do")
            return dict(zip(keys, map(self.create_arg, a.values()), strict=True))
        if isinstance(a, slice):
            return slice(*self.create_arg((a.start, a.stop, a.step)))
        if dataclasses.is_dataclass(a) and not isinstance(a, type):
            given = {f.name: getattr(a, f.name) for f in dataclasses.fields(a) if f.init}
            return self.create_node("call_function", type(a), (), self.create_arg(given))
        if _library_path(a) or hasattr(a, "_schema"):
            return a
        raise NotImplementedError(f"a graph cannot hold an argument of type: {type(a)}")

    def to_bool(self, obj: Proxy) -> bool:
        """Called for `if obj`."""
        raise TraceError(
            f"{obj.node} has no value yet, and traced values cannot be used as inputs to control "
            "flow: fix it with concrete_args, or move the branch into a function under fx.wrap"
        )

    def iter(self, obj: Proxy) -> Iterator[Any]:
        """Called for `for item in obj` and `*obj`."""
        raise TraceError(
            f"Proxy object cannot be iterated, since the length of {obj.node} is not known yet: "
            "index it, or move the loop into a function under fx.wrap"
        )

    def keys(self, obj: Proxy) -> Any:
        """Called for `obj.keys()` and `**obj`."""
        return Attribute(obj, "keys")()


class GraphAppendingTracer(TracerBase):
    """A tracer for adding to an existing graph through proxies."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph


def _instructions_from(frame: FrameType) -> list[dis.Instruction]:
    """The instruction that `frame` is running, and those after it."""
    instructions = list(dis.get_instructions(frame.f_code))
    done = sum(each.offset <= frame.f_lasti for each in instructions)
    return instructions[done - 1 :]


def _is_asserting(frame: FrameType) -> bool:
    ahead = [each for each in _instructions_from(frame)[1:5] if each.opname != "NOT_TAKEN"]
    ahead = ahead[1:] if ahead and "JUMP" in ahead[0].opname else ahead
    return bool(ahead) and (
        ahead[0].opname == "LOAD_ASSERTION_ERROR" or ahead[0].argrepr == "AssertionError"
    )


def _spell_out(function: Any, args: _Args, kwargs: _Kwargs) -> tuple[_Args, _Kwargs]:
    """Required arguments by position and all others by keyword, where passes look for them."""
    call = inspect.signature(function.__wrapped__).bind(*args, **kwargs)
    call.apply_defaults()
    required, optional = [], {}
    for name, parameter in call.signature.parameters.items():
        if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD:
            return args, kwargs
        if parameter.default is parameter.empty:
            required.append(call.arguments[name])
        else:
            optional[name] = call.arguments[name]
    return tuple(required), optional


def _tracer_among(args: _Args, kwargs: _Kwargs) -> TracerBase | None:
    """The tracer of the first proxy in these arguments."""
    proxies = (leaf for leaf in _leaves_of((args, kwargs)) if isinstance(leaf, Proxy))
    return next((proxy.tracer for proxy in proxies), None)


class Proxy:
    """Stands for the value of `node`. Operators, methods and functions on it add further nodes."""

    def __init__(self, node: Node, tracer: TracerBase | None = None) -> None:
        self.tracer = GraphAppendingTracer(node.graph) if tracer is None else tracer
        self.node = node

    def __repr__(self) -> str:
        return f"Proxy({self.node.name})"

    def __getattr__(self, name: str) -> Attribute:
        # Protocols such as NumPy's and pickle's probe for these, and need a real answer.
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return Attribute(self, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Proxy:
        return self.tracer.create_proxy("call_method", "__call__", (self, *args), kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Proxy:
        return self.tracer.proxy(self.node)

    def __iter__(self) -> Iterator[Any]:
        # `a, b = proxy` is the one loop whose length the code itself gives.
        current = _instructions_from(sys._getframe(1))[0]
        if current.opname == "UNPACK_SEQUENCE":
            return iter([self[index] for index in range(current.argval)])
        return self.tracer.iter(self)

    def __bool__(self) -> bool:
        if self.tracer.trace_asserts and _is_asserting(sys._getframe(1)):
            self.tracer.create_proxy("call_function", torch._assert, (self, "assertion failed"), {})
            return True
        return self.tracer.to_bool(self)

    def __len__(self) -> int:
        raise RuntimeError(
            "'len' is not supported on a traced value: to record it, put fx.wrap('len') at the top "
            "level of the file"
        )

    def __getitem__(self, index: Any) -> Proxy:
        return self.tracer.create_proxy("call_function", operator.getitem, (self, index), {})

    def __setitem__(self, index: Any, value: Any) -> None:
        self.tracer.create_proxy("call_function", operator.setitem, (self, index, value), {})

    def keys(self) -> Any:
        """The keys of the mapping that this stands for."""
        return self.tracer.keys(self)

    @classmethod
    def __torch_function__(
        cls, orig_method: Any, types: Any, args: _Args = (), kwargs: _Kwargs | None = None
    ) -> Any:
        kwargs = kwargs or {}
        tracers = {id(x.tracer): x.tracer for x in _leaves_of((args, kwargs)) if isinstance(x, cls)}
        if len({id(tracer.graph) for tracer in tracers.values()}) != 1:
            raise RuntimeError(f"the arguments of {orig_method} must be traced into one graph")
        tracer = next(iter(tracers.values()))
        owner, _, name = (_library_path(orig_method) or "").rpartition(".")
        if owner == "Tensor" or getattr(orig_method, "__objclass__", None) is torch.Tensor:
            return tracer.create_proxy("call_method", orig_method.__name__, args, kwargs)
        if orig_method is torch.einsum and len(args) == 2 and isinstance(args[1], list | tuple):
            args = (args[0], *args[1]) if isinstance(args[0], str) else args
        is_python = owner == "nn.functional" and isinstance(orig_method, _C._Composite)
        if is_python and name not in _RECORDED_AS_WRITTEN:
            args, kwargs = _spell_out(orig_method, args, kwargs)
        return tracer.create_proxy("call_function", orig_method, args, kwargs)


def _operator_method(function: Callable[..., Any], is_reflected: bool) -> Callable[..., Proxy]:
    def record(self: Proxy, *others: Any) -> Proxy:
        operands = (*others, self) if is_reflected else (self, *others)
        return self.tracer.create_proxy("call_function", function, operands, {})

    return record


for _name in (*_INFIX, *_PREFIX, "abs"):
    _function, _bare = getattr(operator, _name), _name.rstrip("_")
    setattr(Proxy, f"__{_bare}__", _operator_method(_function, is_reflected=False))
    if _name in _INFIX and _name not in _COMPARISONS:
        setattr(Proxy, f"__r{_bare}__", _operator_method(_function, is_reflected=True))


class Attribute(Proxy):
    """`root.attr`. It gets a node only when it is used as a value, since most are called."""

    def __init__(self, root: Proxy, attr: str) -> None:
        self.root, self.attr, self.tracer = root, attr, root.tracer
        self._node: Node | None = None

    @property
    def node(self) -> Node:  # type: ignore[override]
        """The node that reads the attribute."""
        if self._node is None:
            read = self.tracer.create_proxy("call_function", getattr, (self.root, self.attr), {})
            self._node = read.node
        return self._node

    def __call__(self, *args: Any, **kwargs: Any) -> Proxy:
        return self.tracer.create_proxy("call_method", self.attr, (self.root, *args), kwargs)


class ParameterProxy(Proxy):
    """A parameter whose shape is known, so that traced code can branch on it."""

    def __init__(self, tracer: TracerBase, node: Node, name: str, param: torch.Tensor) -> None:
        super().__init__(node, tracer)
        self.name, self.param = name, param

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "size", "dim", "ndim", "numel", "nelement"):
            return getattr(self.param, name)
        return super().__getattr__(name)

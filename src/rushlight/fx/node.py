"""One step of a graph, and the walk over its nested arguments."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import rushlight as torch

from ._naming import _fetch, _library_path, _qualified_name
from .immutable_collections import immutable_dict, immutable_list

__all__ = ["Node", "has_side_effect", "map_aggregate", "map_arg"]

Target: TypeAlias = Callable[..., Any] | str
Argument: TypeAlias = Any
_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPCODES = ("placeholder", "get_attr", "call_function", "call_method", "call_module", "output")
# Constants that a node may hold as they are.
base_types = (
    str, bytes, int, float, complex, type(None), type(...), range,
    torch.dtype, torch.device, torch.layout, torch.memory_format,
)  # fmt: skip
_IN_PLACE_OPERATORS = (
    "setitem", "delitem", "iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow",
    "imatmul", "iand", "ior", "ixor", "ilshift", "irshift",
)  # fmt: skip
_RANDOM = frozenset({
    "bernoulli", "multinomial", "normal", "poisson", "rand", "rand_like", "randint",
    "randint_like", "randn", "randn_like", "randperm",
})  # fmt: skip
_side_effectful_functions: set[Any] = {
    torch._assert,
    setattr,
    *(getattr(operator, name) for name in _IN_PLACE_OPERATORS),
}
_get_qualified_name = _qualified_name


def has_side_effect(fn: _Function) -> _Function:
    """Keep the calls of `fn` when dead code is removed."""
    _side_effectful_functions.add(fn)
    return fn


def map_aggregate(a: Argument, fn: Callable[[Argument], Argument]) -> Argument:
    """`a`, with `fn` applied to the leaves of its tuples, lists, dicts and slices."""
    return _rebuild(a, fn, immutable_list, immutable_dict)


def map_arg(a: Argument, fn: Callable[[Node], Argument]) -> Argument:
    """`a`, with `fn` applied to the nodes in it."""
    return map_aggregate(a, lambda leaf: fn(leaf) if isinstance(leaf, Node) else leaf)


def _substitute(a: Argument, fn: Callable[[Node], Any]) -> Any:
    """`map_arg` with ordinary lists and dicts, as generated code would make them."""
    return _rebuild(a, lambda leaf: fn(leaf) if isinstance(leaf, Node) else leaf, list, dict)


def _rebuild(value: Any, change: Callable[[Any], Any], as_list: type, as_dict: type) -> Any:
    def visit(item: Any) -> Any:
        if isinstance(item, tuple) and type(item) is not torch.Size:
            return getattr(item, "_make", tuple)([visit(part) for part in item])
        if isinstance(item, list):
            return as_list([visit(part) for part in item])
        if isinstance(item, dict):
            return as_dict({key: visit(part) for key, part in item.items()})
        if isinstance(item, slice):
            return slice(visit(item.start), visit(item.stop), visit(item.step))
        return change(item)

    return visit(value)


def _leaves_of(value: Argument) -> list[Any]:
    """What `map_aggregate` would visit, in order."""
    found: list[Any] = []
    map_aggregate(value, found.append)
    return found


class _Shown:
    def __init__(self, value: Any) -> None:
        self.text = f"%{value.name}" if isinstance(value, Node) else str(value)

    def __repr__(self) -> str:
        return self.text


def _show(value: Argument) -> str:
    return repr(map_aggregate(value, _Shown))


class Node:
    """An input, an attribute, a call or the result of a `Graph`, as `op` says.

    `target` is the name of the input, attribute, method or submodule, or else the function.
    `users` has the nodes that read this one as its keys, and `meta` is for passes to write in.
    """

    def __init__(
        self,
        graph: Any,
        name: str,
        op: str,
        target: Target,
        args: tuple[Argument, ...],
        kwargs: dict[str, Argument],
        return_type: Any = None,
    ) -> None:
        if op not in _OPCODES and op != "root":
            raise ValueError(f"a node's op is one of {', '.join(_OPCODES)}, not {op!r}")
        if not (callable(target) if op == "call_function" else isinstance(target, str)):
            wanted = "a callable" if op == "call_function" else "a str"
            raise ValueError(f"the target of {op} node {name} must be {wanted}, not {target!r}")
        self.graph, self.name, self.op, self.type = graph, name, op, return_type
        self.target: Any = target
        self.users: dict[Node, None] = {}
        self.meta: dict[str, Any] = {}
        self._input_nodes: dict[Node, None] = {}
        self._prev = self._next = self
        self._erased = False
        self._assign(args, kwargs)

    def _assign(self, args: Any, kwargs: dict[str, Argument]) -> None:
        for source in self._input_nodes:
            del source.users[self]
        inputs: dict[Node, None] = {}

        def link(source: Node) -> Node:
            inputs[source] = source.users[self] = None
            return source

        self._args, self._kwargs = map_arg((tuple(args), kwargs), link)
        self._input_nodes = inputs

    @property
    def args(self) -> tuple[Argument, ...]:
        """The positional arguments. Assigning them keeps `users` up to date."""
        return self._args

    @args.setter
    def args(self, args: tuple[Argument, ...]) -> None:
        self._assign(args, self._kwargs)

    @property
    def kwargs(self) -> dict[str, Argument]:
        """The keyword arguments. Assigning them keeps `users` up to date."""
        return self._kwargs

    @kwargs.setter
    def kwargs(self, kwargs: dict[str, Argument]) -> None:
        self._assign(self._args, kwargs)

    @property
    def all_input_nodes(self) -> list[Node]:
        """The nodes among the arguments, each once."""
        return list(self._input_nodes)

    @property
    def stack_trace(self) -> str | None:
        """The lines that made this node, if the tracer had `record_stack_traces`."""
        return self.meta.get("stack_trace")

    @stack_trace.setter
    def stack_trace(self, trace: str | None) -> None:
        self.meta["stack_trace"] = trace

    def update_arg(self, idx: int, arg: Argument) -> None:
        """Replace one positional argument."""
        changed = list(self._args)
        changed[idx] = arg
        self._assign(changed, self._kwargs)

    def insert_arg(self, idx: int, arg: Argument) -> None:
        """Add a positional argument, which comes to stand at `idx`."""
        if not 0 <= idx <= len(self._args):
            raise IndexError(
                f"insert_arg: {self} has {len(self._args)} arguments, and idx is {idx}"
            )
        self._assign((*self._args[:idx], arg, *self._args[idx:]), self._kwargs)

    def update_kwarg(self, key: str, arg: Argument) -> None:
        """Set one keyword argument."""
        self._assign(self._args, {**self._kwargs, key: arg})

    def replace_input_with(self, old_input: Node, new_input: Node) -> None:
        """Read `new_input` wherever this node reads `old_input`."""
        both = (self._args, self._kwargs)
        self._assign(*map_arg(both, lambda source: new_input if source is old_input else source))

    def replace_all_uses_with(
        self,
        replace_with: Node,
        delete_user_cb: Callable[[Node], bool] | None = None,
        *,
        propagate_meta: bool = False,
    ) -> list[Node]:
        """Make the users that `delete_user_cb` accepts read another node, and return them."""
        if propagate_meta:
            if replace_with.meta:
                raise AssertionError(f"propagate_meta would overwrite the meta of {replace_with}")
            replace_with.meta.update(self.meta)
        changed = list(filter(delete_user_cb, self.users))
        for user in changed:
            user.replace_input_with(self, replace_with)
        return changed

    @property
    def next(self) -> Node:
        """The following node. After the last comes a node whose `op` is "root"."""
        return self._next

    @property
    def prev(self) -> Node:
        """The preceding node. Before the first comes a node whose `op` is "root"."""
        return self._prev

    def prepend(self, x: Node) -> None:
        """Move `x` to just before this node."""
        if x.graph is not self.graph:
            raise AssertionError(f"{x} cannot move into another graph: use node_copy")
        if self._erased or x._erased:
            raise RuntimeError(f"{x} cannot move next to {self}, since one of them was erased")
        if x is not self:
            x._unlink()
            x._prev, x._next = self._prev, self
            self._prev._next = self._prev = x

    def append(self, x: Node) -> None:
        """Move `x` to just after this node."""
        following = self._next
        while following._erased:
            following = following._next
        following.prepend(x)

    def _unlink(self) -> None:
        # Its own links stay, so that a loop which stands on it can go on.
        self._prev._next, self._next._prev = self._next, self._prev
        self.graph._positions.clear()

    def __lt__(self, other: Node) -> bool:
        return self.graph._position_of(self) < self.graph._position_of(other)

    def __le__(self, other: Node) -> bool:
        return self is other or self < other

    def is_impure(self, impure_random: bool = True) -> bool:
        """Whether the node matters even if nothing reads it. Writing in place counts."""
        if self.op == "get_attr":
            return False
        if self.op == "call_module":
            if self.graph.owning_module is None:
                raise AssertionError(f"only a graph in a GraphModule knows what {self} calls")
            module = _fetch(self.graph.owning_module, self.target)
            return bool(getattr(module, "_is_impure", False) or getattr(module, "inplace", False))
        if self.op == "call_method":
            name = self.target
        elif self.op == "call_function" and self.target not in _side_effectful_functions:
            name = (_library_path(self.target) or "").rpartition(".")[2]
        else:
            return True
        return (
            (name.endswith("_") and not name.endswith("__"))
            or name.strip("_") in ("backward", *_IN_PLACE_OPERATORS)
            or (impure_random and name in _RANDOM)
            or self._kwargs.get("out") is not None
            or bool(self._kwargs.get("inplace"))
            or getattr(getattr(self.target, "_schema", None), "is_mutable", False)
        )

    def _pretty_print_target(self, target: Target) -> str:
        return target if isinstance(target, str) else _qualified_name(target)

    def format_node(self) -> str:
        """This node's line in the printed graph."""
        if self.op == "output":
            return f"return {self._args[0]}"
        kind = "" if self.type is None else f"{_describe_type(self.type)} "
        target = self._pretty_print_target(self.target)
        line = f"%{self.name} : {kind}[num_users={len(self.users)}] = {self.op}[target={target}]"
        if self.op.startswith("call_"):
            named = ", ".join(f"{key}: {_show(value)}" for key, value in self._kwargs.items())
            return f"{line}(args = {_show(self._args)}, kwargs = {{{named}}})"
        return f"{line}(default={self._args[0]})" if self._args else line

    def __repr__(self) -> str:
        return self.name


def _describe_type(annotation: Any) -> str:
    """An annotation as it is printed."""
    is_class = type(annotation) is type or _library_path(annotation)
    return _qualified_name(annotation).removeprefix("builtins.") if is_class else str(annotation)

"""A straight-line program, as a list of nodes that can be edited while it is walked."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from ._naming import _fetch, _Namespace, _suggested_name
from ._source import CodeGen, PythonCode, _write_source
from .node import _OPCODES, Argument, Node, Target, map_aggregate, map_arg

__all__ = ["CodeGen", "Graph", "PythonCode"]

_Args = tuple[Argument, ...] | None
_Kwargs = dict[str, Argument] | None
_Transformer = Callable[[list[str]], list[str]]


class _Nodes:
    """A live view, which sees nodes that are added ahead of it and skips erased ones."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def _walk(self, link: str) -> Iterator[Node]:
        node = root = self.graph._root
        while (node := getattr(node, link)) is not root:
            if not node._erased:
                yield node

    def __iter__(self) -> Iterator[Node]:
        return self._walk("_next")

    def __reversed__(self) -> Iterator[Node]:
        return self._walk("_prev")

    def __len__(self) -> int:
        return self.graph._len


class _Position(int):
    """A node in a pickle. Following its links would recurse as deep as the graph is long."""


def _assign_for_block(owner: object, name: str, value: Any) -> ExitStack:
    """Assign now. If the result is used as a context, leaving it puts the old value back."""
    block = ExitStack()
    block.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)
    return block


class Graph:
    """Nodes in the order in which they run. New ones go to the end, or where `inserting_*` said."""

    def __init__(
        self,
        owning_module: Any = None,
        tracer_cls: type | None = None,
        tracer_extras: dict[str, Any] | None = None,
    ) -> None:
        self.owning_module = owning_module
        self._tracer_cls, self._tracer_extras = tracer_cls, tracer_extras
        self._positions: dict[Node, int] = {}
        self._root = Node(self, "", "root", "", (), {})
        self._insert = self._root.prepend
        self._len = 0
        self._graph_namespace = _Namespace()
        self._codegen = CodeGen()

    @property
    def nodes(self) -> _Nodes:
        """The nodes in order. The graph may be edited during a loop over them."""
        return _Nodes(self)

    def _position_of(self, node: Node) -> int:
        if not self._positions:
            self._positions.update((each, index) for index, each in enumerate(self.nodes))
        return self._positions[node]

    def find_nodes(self, *, op: str, target: Target | None = None, sort: bool = True) -> list[Node]:
        """The nodes with this `op`, and this `target` if one is given. They are always sorted."""
        return [node for node in self.nodes if node.op == op and target in (None, node.target)]

    def output_node(self) -> Node:
        """The last node, which holds the result."""
        if self._root.prev.op != "output":
            raise AssertionError("this graph does not end in an output node")
        return self._root.prev

    # Adding and removing

    def create_node(
        self,
        op: str,
        target: Target,
        args: _Args = None,
        kwargs: _Kwargs = None,
        name: str | None = None,
        type_expr: Any = None,
    ) -> Node:
        """Add a node. Its name is made a unique identifier."""
        if not isinstance(args, tuple | None) or not isinstance(kwargs, dict | None):
            raise AssertionError("a node's args must be a tuple, and its kwargs a dict")
        node = Node(self, name or "", op, target, args or (), kwargs or {}, type_expr)
        node.name = self._graph_namespace.create_name(name or _suggested_name(target))
        self._insert(node)
        self._len += 1
        return node

    def placeholder(
        self, name: str, type_expr: Any = None, default_value: Any = inspect.Signature.empty
    ) -> Node:
        """Add a parameter of the function."""
        default = () if default_value is inspect.Signature.empty else (default_value,)
        return self.create_node("placeholder", name, default, type_expr=type_expr)

    def get_attr(self, qualified_name: str, type_expr: Any = None) -> Node:
        """Add a read of the module's attribute at this dotted path."""
        return self.create_node("get_attr", qualified_name, type_expr=type_expr)

    def call_module(
        self, module_name: str, args: _Args = None, kwargs: _Kwargs = None, type_expr: Any = None
    ) -> Node:
        """Add a call of the submodule at this dotted path."""
        return self.create_node("call_module", module_name, args, kwargs, None, type_expr)

    def call_method(
        self, method_name: str, args: _Args = None, kwargs: _Kwargs = None, type_expr: Any = None
    ) -> Node:
        """Add a call of a method of `args[0]`."""
        return self.create_node("call_method", method_name, args, kwargs, None, type_expr)

    def call_function(
        self,
        the_function: Callable[..., Any],
        args: _Args = None,
        kwargs: _Kwargs = None,
        type_expr: Any = None,
        name: str | None = None,
    ) -> Node:
        """Add a call of any callable."""
        return self.create_node("call_function", the_function, args, kwargs, name, type_expr)

    def output(self, result: Argument, type_expr: Any = None) -> Node:
        """Add the `return` statement."""
        return self.create_node("output", "output", (result,), type_expr=type_expr)

    def node_copy(
        self, node: Node, arg_transform: Callable[[Node], Argument] = lambda node: node
    ) -> Node:
        """Add a copy of `node`, whose inputs `arg_transform` maps to values of this graph."""
        args, kwargs = map_arg((node.args, node.kwargs), arg_transform)
        twin = self.create_node(node.op, node.target, args, kwargs, node.name, node.type)
        twin.meta = dict(node.meta)
        return twin

    def graph_copy(
        self, g: Graph, val_map: dict[Node, Node], return_output_node: bool = False
    ) -> Argument:
        """Copy the nodes of `g` that `val_map` lacks, entering them there. Returns its result."""
        for node in list(g.nodes):
            if node.op == "output":
                result = map_arg(node.args[0], val_map.__getitem__)
                return (result, node) if return_output_node else result
            if node not in val_map:
                val_map[node] = self.node_copy(node, val_map.__getitem__)
        return None

    def erase_node(self, to_erase: Node) -> None:
        """Remove a node that has no users."""
        if to_erase.users:
            raise RuntimeError(f"Tried to erase Node {to_erase}, which {[*to_erase.users]} read")
        if to_erase.graph is not self:
            raise RuntimeError(f"{to_erase} cannot be erased from the wrong graph")
        if not to_erase._erased:
            to_erase._unlink()
            to_erase._erased = True
            to_erase._assign(*map_arg((to_erase.args, to_erase.kwargs), lambda source: None))
            self._len -= 1

    def _anchor(self, node: Node | None) -> Node:
        if node is not None and node.graph is not self:
            raise AssertionError(f"nodes cannot be inserted at {node}, which is in another graph")
        return node or self._root

    def inserting_before(self, n: Node | None = None) -> ExitStack:
        """Put new nodes just before `n`, or first of all: from now on, or for a `with` block."""
        anchor = self._anchor(n)
        return _assign_for_block(self, "_insert", anchor.prepend if n else anchor.append)

    def inserting_after(self, n: Node | None = None) -> ExitStack:
        """Put new nodes just after `n`, or last of all: from now on, or for a `with` block."""
        anchor = self._anchor(n)
        return _assign_for_block(self, "_insert", anchor.append if n else anchor.prepend)

    def eliminate_dead_code(self, is_impure_node: Callable[[Node], bool] | None = None) -> bool:
        """Erase the pure nodes that the result does not need, and say whether there were any."""
        self.lint()
        before, matters = self._len, is_impure_node or Node.is_impure
        for node in reversed(self.nodes):
            if not (node.users or matters(node)):
                self.erase_node(node)
        return self._len < before

    def lint(self) -> None:
        """Raise unless values are defined before use, names are unique, and targets exist."""
        defined: dict[str, Node] = {}
        for node in self.nodes:
            if node.op not in _OPCODES:
                raise RuntimeError(f"{node} has the unknown opcode {node.op!r}")
            for source in node.all_input_nodes:
                if source.graph is not self:
                    raise RuntimeError(f"{source}, read by {node}, does not belong to this Graph")
                if defined.get(source.name) is not source:
                    raise RuntimeError(f"{source} was used before it has been defined, by {node}")
            if defined.setdefault(node.name, node) is not node:
                raise RuntimeError(f"Node redefined name {node.name}")
            if self.owning_module is not None and node.op in ("get_attr", "call_module"):
                try:
                    _fetch(self.owning_module, node.target)
                except AttributeError as error:
                    message = f"{node} references nonexistent attribute {node.target!r}"
                    raise RuntimeError(message) from error

    # Source and printing

    def python_code(self, root_module: str) -> PythonCode:
        """The source of the function, in which the module is the variable `root_module`."""
        return _write_source(self.nodes, root_module, self._codegen)

    def set_codegen(self, codegen: CodeGen) -> None:
        """Write the source with `codegen` from now on."""
        self._codegen = codegen

    def on_generate_code(
        self, make_transformer: Callable[[_Transformer | None], _Transformer]
    ) -> ExitStack:
        """Edit the lines of the body with what `make_transformer` makes of the current editor."""
        editor = make_transformer(self._codegen._body_transformer)
        return _assign_for_block(self._codegen, "_body_transformer", editor)

    def process_inputs(self, *args: Any) -> Any:
        """The values of the placeholders, from the arguments of `forward`."""
        return self._codegen.process_inputs(*args)

    def process_outputs(self, out: Any) -> Any:
        """The result of `forward`, from the value of the output node."""
        return self._codegen.process_outputs(out)

    def __str__(self) -> str:
        return "\n    ".join(["graph():", *(node.format_node() for node in self.nodes)])

    def print_tabular(self) -> None:
        """Print a row for each node."""
        rows = [["opcode", "name", "target", "args", "kwargs"]]
        for node in self.nodes:
            rows.append([*map(str, (node.op, node.name, node.target, node.args, node.kwargs))])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())

    # Copies

    def __deepcopy__(self, memo: dict[int, Any]) -> Graph:
        twin = memo[id(self)] = Graph(None, self._tracer_cls, self._tracer_extras)
        twin._codegen = copy.deepcopy(self._codegen, memo)
        for node in self.nodes:
            memo[id(node)] = twin.node_copy(node, lambda source: memo[id(source)])
        return twin

    def __getstate__(self) -> tuple[CodeGen, list[tuple[Any, ...]]]:
        def refer(source: Node) -> _Position:
            return _Position(self._position_of(source))

        # `meta` may hold anything, and is left out but for what changes the source.
        rows = [
            (n.op, n.target, map_arg((n.args, n.kwargs), refer), n.name, n.type, _is_wrapped(n))
            for n in self.nodes
        ]
        return self._codegen, rows

    def __setstate__(self, state: tuple[CodeGen, list[tuple[Any, ...]]]) -> None:
        Graph.__init__(self)
        self._codegen, rows = state
        nodes: list[Node] = []
        for op, target, inputs, name, annotation, is_wrapped in rows:
            linked = map_aggregate(inputs, lambda x: nodes[x] if type(x) is _Position else x)
            nodes.append(self.create_node(op, target, linked[0], linked[1], name, annotation))
            if is_wrapped:
                nodes[-1].meta["is_wrapped"] = True


def _is_wrapped(node: Node) -> bool:
    return bool(node.meta.get("is_wrapped"))

"""Running a graph one node at a time, on values or on proxies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..nn import Module
from ._naming import _fetch
from ._source import _last_reads
from ._symbolic_trace import Tracer
from .graph import Graph
from .graph_module import GraphModule
from .node import Argument, Node, _substitute
from .proxy import Proxy

__all__ = ["Interpreter", "Transformer"]

_Args = tuple[Any, ...]
_Kwargs = dict[str, Any]


class Interpreter:
    """Runs the graph of `module`. Override `run_node`, or the method named after an opcode.

    `env` maps nodes to their values. With `garbage_collect_values`, each goes after its last use.
    """

    def __init__(
        self, module: Module, garbage_collect_values: bool = True, graph: Graph | None = None
    ) -> None:
        self.module, self.garbage_collect_values = module, garbage_collect_values
        self.graph: Graph = module.graph if graph is None else graph
        self.submodules = dict(module.named_modules())
        self.env: dict[Node, Any] = {}
        self.args_iter: Iterator[Any] = iter(())
        self.extra_traceback = True

    def run(
        self,
        *args: Any,
        initial_env: dict[Node, Any] | None = None,
        enable_io_processing: bool = True,
    ) -> Any:
        """The graph's result. The nodes in `initial_env` have those values, and are not run."""
        self.env = {} if initial_env is None else initial_env
        self.args_iter = iter(self.graph.process_inputs(*args) if enable_io_processing else args)
        dying = _last_reads(self.graph.nodes) if self.garbage_collect_values else {}
        for node in self.graph.nodes:
            if node not in self.env:
                self.env[node] = self._run_and_name(node)
            if node.op == "output":
                result = self.env[node]
                return self.graph.process_outputs(result) if enable_io_processing else result
            for source in dying.get(node, ()):
                if source is not node:
                    self.env.pop(source, None)
        return None

    def _run_and_name(self, node: Node) -> Any:
        try:
            return self.run_node(node)
        except Exception as error:
            if self.extra_traceback:
                error.add_note(f"While executing {node.format_node()}")
            raise

    def boxed_run(self, args_list: list[Any]) -> Any:
        """`run`, but it empties the list, so that each input can be freed after its last use."""
        inputs = dict(zip(self.graph.find_nodes(op="placeholder"), args_list, strict=True))
        args_list.clear()
        return self.run(initial_env=inputs)

    def run_node(self, n: Node) -> Any:
        """The value of `n`, from the method that has the name of its opcode."""
        return getattr(self, n.op)(n.target, *self.fetch_args_kwargs_from_env(n))

    def placeholder(self, target: Any, args: _Args, kwargs: _Kwargs) -> Any:
        """The next argument of `run`, or else the default."""
        if target.startswith("*"):
            return {} if target.startswith("**") else tuple(self.args_iter)
        for value in self.args_iter:
            return value
        if not args:
            raise RuntimeError(f"Expected positional argument for parameter {target}")
        return args[0]

    def get_attr(self, target: Any, args: _Args, kwargs: _Kwargs) -> Any:
        """The module's attribute."""
        return self.fetch_attr(target)

    def call_function(self, target: Any, args: _Args, kwargs: _Kwargs) -> Any:
        """The result of the function."""
        return target(*args, **kwargs)

    def call_method(self, target: Any, args: _Args, kwargs: _Kwargs) -> Any:
        """The result of the method of `args[0]`."""
        return getattr(args[0], target)(*args[1:], **kwargs)

    def call_module(self, target: Any, args: _Args, kwargs: _Kwargs) -> Any:
        """The result of the submodule."""
        return self.fetch_attr(target)(*args, **kwargs)

    def output(self, target: Any, args: _Args, kwargs: _Kwargs) -> Any:
        """What the graph returns."""
        return args[0]

    def fetch_attr(self, target: str) -> Any:
        """The module's attribute at a dotted path."""
        try:
            return _fetch(self.module, target)
        except AttributeError as error:
            raise RuntimeError(f"Node referenced nonexistent target {target}") from error

    def fetch_args_kwargs_from_env(self, n: Node) -> tuple[_Args, _Kwargs]:
        """The values of the arguments of `n`."""
        return self.map_nodes_to_values(n.args, n), self.map_nodes_to_values(n.kwargs, n)

    def map_nodes_to_values(self, args: Argument, n: Node) -> Argument:
        """`args`, with values in place of nodes. `n` is named if one has none."""

        def value_of(source: Node) -> Any:
            if source not in self.env:
                raise RuntimeError(f"{n} referenced nonexistent value {source}: try Graph.lint")
            return self.env[source]

        return _substitute(args, value_of)


class Transformer(Interpreter):
    """An interpreter whose values are proxies, so that what its methods do becomes a new graph."""

    def __init__(self, module: GraphModule) -> None:
        super().__init__(module)
        self.new_graph = Graph()
        self.new_graph.set_codegen(module.graph._codegen)
        self.tracer = Tracer()
        self.tracer.graph, self.tracer.root = self.new_graph, module

    def run_node(self, n: Node) -> Any:
        """The proxy for `n`. A node that is copied unchanged keeps its type, and stays a leaf."""
        result = super().run_node(n)
        last = self.new_graph._root.prev
        if (last.op, last.target) == (n.op, n.target):
            last.type = n.type
            last.meta.update({key: n.meta[key] for key in n.meta.keys() & {"is_wrapped"}})
        return result

    def placeholder(self, target: Any, args: _Args, kwargs: _Kwargs) -> Proxy:
        """Add the same parameter."""
        return Proxy(self.new_graph.create_node("placeholder", target, args), self.tracer)

    def get_attr(self, target: Any, args: _Args, kwargs: _Kwargs) -> Proxy:
        """Add a read of the same attribute."""
        return self.tracer.create_proxy("get_attr", target, args, kwargs)

    def call_function(self, target: Any, args: _Args, kwargs: _Kwargs) -> Any:
        """Add a call of the same function."""
        return self.tracer.create_proxy("call_function", target, args, kwargs)

    def call_module(self, target: Any, args: _Args, kwargs: _Kwargs) -> Any:
        """Add a call of the same submodule."""
        return self.tracer.create_proxy("call_module", target, args, kwargs)

    def transform(self) -> GraphModule:
        """The module of the new graph."""
        result = self.tracer.create_arg(self.run(enable_io_processing=False))
        for old in self.graph.find_nodes(op="output"):
            self.new_graph.output(result, old.type)
        return GraphModule(self.module, self.new_graph)

"""Capture a module's computation as a graph, edit it, and run it as Python again."""

from . import (
    _symbolic_trace,
    graph,
    graph_module,
    immutable_collections,
    interpreter,
    node,
    passes,
    proxy,
    subgraph_rewriter,
)
from ._pytorch_pickles import reduce_graph_module as _reduce_graph_module
from ._source import CodeGen
from ._symbolic_trace import PH, ProxyableClassMeta, Tracer, symbolic_trace, wrap
from .graph import Graph
from .graph_module import GraphModule
from .interpreter import Interpreter, Transformer
from .node import Node, has_side_effect, map_arg
from .proxy import Proxy
from .subgraph_rewriter import replace_pattern

__all__ = [
    "PH", "CodeGen", "Graph", "GraphModule", "Interpreter", "Node", "Proxy", "ProxyableClassMeta",
    "Tracer", "Transformer", "has_side_effect", "map_arg", "replace_pattern", "symbolic_trace",
    "wrap",
]  # fmt: skip

# Where PyTorch's pickles look for it. It needs the tracer, which needs that module.
vars(graph_module)["reduce_graph_module"] = _reduce_graph_module
_reduce_graph_module.__module__ = graph_module.__name__

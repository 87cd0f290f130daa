"""Reads a `GraphModule` that PyTorch pickled, which holds the source and not the graph."""

from __future__ import annotations

import builtins
from typing import Any

import rushlight as torch

from ..nn import Module
from ._patching import wrapped_names
from ._symbolic_trace import Tracer
from .graph_module import GraphModule, _CodeOnlyModule


class _FlatTracer(Tracer):
    """Records each line of generated source as the node that it came from."""

    proxy_buffer_attributes = True

    def is_leaf_module(self, m: Module, module_qualified_name: str) -> bool:
        return True


class _AsPyTorchNamesIt:
    """A path such as `torch._C._linalg`, under which PyTorch's source has its native functions."""

    def __init__(self, *path: str) -> None:
        self._path = path

    def __getattr__(self, name: str) -> Any:
        path = (*self._path, name)
        if path[0] != "_C":
            return getattr(torch, name)
        if len(path) < 3:
            return _AsPyTorchNamesIt(*path)
        family = path[1].lstrip("_")
        module = torch.nn.functional if family == "nn" else getattr(torch, family)
        return getattr(module, name.removeprefix(f"{family}_"), None) or getattr(torch._C, name)


def _import(name: str, *rest: Any) -> Any:
    package, dot, inner = name.partition(".")
    return builtins.__import__(
        f"{torch.__name__}{dot}{inner}" if package == "torch" else name, *rest
    )


def reduce_graph_module(body: dict[str, Any], import_block: str) -> GraphModule:
    """The module with these attributes. Like any pickle, it runs code that must be trusted."""
    scope: dict[str, Any] = {"__builtins__": vars(builtins) | {"__import__": _import}}
    exec(import_block, scope)
    imported = [
        value for value in scope.values() if callable(value) and not isinstance(value, type)
    ]
    scope["torch"] = _AsPyTorchNamesIt()
    try:
        exec(body["_code"], scope)
        root = type("Unpickled", (_CodeOnlyModule,), {"forward": scope["forward"]})(body)
        graph = _FlatTracer(autowrap_functions=imported).trace(root)
    finally:
        for key in [key for key, held in wrapped_names.items() if held is scope]:
            del wrapped_names[key]
    module = GraphModule(root, graph, body.get("_graphmodule_cls_name", "GraphModule"))
    # What the graph does not use is kept too, for state dicts and for the program's own use.
    vars(module).update(body | {name: vars(module)[name] for name in ("_graph", "_code")})
    return module

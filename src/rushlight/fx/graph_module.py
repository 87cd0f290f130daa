"""A module whose `forward` is generated from a graph."""

from __future__ import annotations

import copy
import itertools
import linecache
import textwrap
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from .._C import Tensor
from ..nn import Module, Parameter
from ._naming import _fetch
from ._source import PythonCode
from .graph import Graph

__all__ = ["GraphModule"]

# The key in `meta` of attributes that copies must have too.
_USER_PRESERVED_ATTRIBUTES_KEY = "_user_preserved_attributes"
_serial_numbers = itertools.count()


def _compile(code: PythonCode, name: str) -> Callable[..., Any]:
    """The function that `code` defines. Tracebacks and debuggers show its source while it lives."""
    filename, scope = f"<graph>.{next(_serial_numbers)}", dict(code.globals)
    exec(compile(code.src, filename, "exec", dont_inherit=True), scope)
    function = scope.pop(name)
    linecache.cache[filename] = (len(code.src), None, code.src.splitlines(True), filename)
    weakref.finalize(function, linecache.cache.pop, filename, None)
    return function


def _parent_for(module: Module, target: str) -> tuple[Any, str]:
    """The owner of the attribute at `target`, with empty modules added on the way, and its name."""
    *path, name = target.split(".")
    for step in path:
        if getattr(module, step, None) is None:
            setattr(module, step, Module())
        module = getattr(module, step)
    return module, name


def _assign_attr(from_obj: Any, to_module: Module, target: str, persistent: bool = True) -> None:
    parent, name = _parent_for(to_module, target)
    if getattr(parent, name, None) is from_obj and from_obj is not None:
        return
    if isinstance(from_obj, Tensor) and not isinstance(from_obj, Parameter):
        parent.register_buffer(name, from_obj, persistent)
    else:
        setattr(parent, name, from_obj)


def _copy_attr(from_module: Module, to_module: Module, target: str) -> None:
    """Share the attribute at the dotted path `target`. A plain tensor becomes a buffer."""
    path, _, name = target.rpartition(".")
    owner = _fetch(from_module, path) if path else from_module
    persistent = name not in getattr(owner, "_non_persistent_buffers_set", ())
    _assign_attr(getattr(owner, name), to_module, target, persistent)


class _CodeOnlyModule(Module):
    """A module with the attributes of another, to serve as the root of a `GraphModule`."""

    def __init__(self, body: dict[str, Any]) -> None:
        super().__init__()
        vars(self).update(body)


def _new_graph_module(cls: type[GraphModule], class_name: str) -> GraphModule:
    module = cls.__new__(cls)
    type(module).__name__ = class_name
    return module


class GraphModule(Module):
    """Runs `graph`, with the attributes that it names taken from `root`, a module or a dict.

    Call `recompile` after editing the graph. Assigning to `graph` does so itself.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # `forward` is looked up on the class, so each instance has a class of its own.
        base = vars(cls).get("_declared_class", cls)
        members = {"_declared_class": base, "__module__": base.__module__}
        return super().__new__(type(base)(base.__name__, (base,), members))

    def __init__(
        self, root: Module | dict[str, Any], graph: Graph, class_name: str = "GraphModule"
    ) -> None:
        super().__init__()
        type(self).__name__ = class_name
        targets = [node.target for node in graph.nodes if node.op in ("get_attr", "call_module")]
        if isinstance(root, Module):
            self.training = root.training
            # In the order of `root`, on which saved optimizer states depend.
            members = [*root.named_modules(), *root.named_parameters(), *root.named_buffers()]
            order = {name: index for index, (name, _) in enumerate(members)}
            for target in sorted(targets, key=lambda target: order.get(target, len(order))):
                _copy_attr(root, self, target)
        elif isinstance(root, dict):
            for target in sorted(targets, key=lambda target: target.count(".")):
                if target not in root:
                    raise RuntimeError(f"the graph refers to {target!r}, which `root` lacks")
                _assign_attr(root[target], self, target)
        else:
            raise RuntimeError(f"GraphModule: root must be a Module or a dict, not {type(root)}")
        self.meta: dict[str, Any] = {}
        self.graph = graph

    @property
    def graph(self) -> Graph:
        """The graph that `forward` was generated from."""
        return self._graph

    @graph.setter
    def graph(self, g: Graph) -> None:
        if not isinstance(g, Graph):
            raise AssertionError(f"expected a Graph, not {type(g)}")
        self._graph, g.owning_module = g, self
        self.recompile()

    @property
    def code(self) -> str:
        """The source of `forward`."""
        return self._code

    def recompile(self) -> PythonCode:
        """Generate `forward` again from the graph."""
        code = self._graph.python_code("self")
        type(self).forward = _compile(code, self._graph._codegen._func_name)
        self._code = code.src
        return code

    def add_submodule(self, target: str, m: Module) -> bool:
        """Put `m` at a dotted path. False if something on the way is not a module."""
        parent: Any = self
        for step in target.split(".")[:-1]:
            parent = getattr(parent, step, None)
            if not isinstance(parent, Module | None):
                return False
        parent, name = _parent_for(self, target)
        parent.add_module(name, m)
        return True

    def delete_submodule(self, target: str) -> bool:
        """Remove the module at a dotted path. False if there is none."""
        path, _, name = target.rpartition(".")
        try:
            self.get_submodule(target)
        except AttributeError:
            return False
        delattr(self.get_submodule(path), name)
        return True

    def delete_all_unused_submodules(self) -> None:
        """Remove the modules that the graph neither uses nor reaches through."""
        used = {f"{n.target}." for n in self.graph.nodes if n.op in ("get_attr", "call_module")}
        for name, _ in list(self.named_modules(remove_duplicate=False))[1:]:
            prefix = f"{name}."
            if not any(prefix.startswith(path) or path.startswith(prefix) for path in used):
                self.delete_submodule(name)

    def print_readable(self, print_output: bool = True) -> str:
        """The source of this module and the graph modules among its children, as classes."""
        inner = [m.print_readable(False) for m in self.children() if isinstance(m, GraphModule)]
        body = textwrap.indent("\n".join([self.code, *inner]), "    ")
        text = f"class {self._get_name()}(torch.nn.Module):\n{body}"
        if print_output:
            print(text)
        return text

    def __str__(self) -> str:
        return f"{self!r}\n\n{self.code}"

    def __getstate__(self) -> dict[str, Any]:
        return {key: item for key, item in super().__getstate__().items() if key != "_code"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.graph = self._graph

    def __reduce__(self) -> tuple[Any, ...]:
        importable = (cls for cls in type(self).__mro__[1:] if "<" not in cls.__qualname__)
        return _new_graph_module, (next(importable), self._get_name()), self.__getstate__()

    def __deepcopy__(self, memo: dict[int, Any]) -> GraphModule:
        twin = memo[id(self)] = _new_graph_module(type(self), self._get_name())
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __copy__(self) -> GraphModule:
        return self._copy_as(type(self))

    def _copy_as(self, cls: type[GraphModule]) -> GraphModule:
        """A module of class `cls` with the same members, and a copy of the graph."""
        state = self.__getstate__()
        state |= {key: item.copy() for key, item in state.items() if isinstance(item, dict | set)}
        twin = _new_graph_module(cls, self._get_name())
        twin.__setstate__(state | {"_graph": copy.deepcopy(self._graph)})
        return twin

    def _with_base(self, base: type) -> GraphModule:
        """A shallow copy that is an instance of `base` too."""
        own = vars(type(self))["_declared_class"]
        if issubclass(own, base):
            return self
        members = {"__qualname__": f"<{own.__name__} and {base.__name__}>"}
        return self._copy_as(type(own)(own.__name__, (own, base), members))


if TYPE_CHECKING:
    # The package puts it here.
    from ._pytorch_pickles import reduce_graph_module as reduce_graph_module

"""A graph as the source of a Python function.

Nothing that a user wrote becomes code. Text is a literal, or a name that `is_identifier` accepts.
Any other object is handed to the function as a global, so its `repr` is never run.
"""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import rushlight as torch

from ._naming import _library_path, _Namespace, _qualified_name, is_identifier
from .node import Node

# The global that lists the other globals which a second trace must not enter.
LEAVES = "__fx_leaves__"
_INFIX = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "lshift": "<<", "rshift": ">>", "and_": "&", "or_": "|", "xor": "^",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
_PREFIX = {"neg": "-", "pos": "+", "invert": "~"}


@dataclass
class PythonCode:
    """The source of `forward`, and the globals that it needs."""

    src: str
    globals: dict[str, Any]


class CodeGen:
    """The parts of the source that a subclass can change, for `Graph.set_codegen`."""

    _func_name = "forward"
    _body_transformer: Callable[[list[str]], list[str]] | None = None

    def gen_fn_def(self, free_vars: list[str], maybe_return_annotation: str) -> str:
        """The `def` line, from the source of each parameter."""
        parameters = free_vars if free_vars[:1] == ["self"] else ["self", *free_vars]
        return f"def {self._func_name}({', '.join(parameters)}){maybe_return_annotation}:"

    def generate_output(self, output_args: Any) -> str:
        """The `return` statement. The `repr` of `output_args` is their source."""
        return f"return {output_args!r}"

    def process_inputs(self, *args: Any) -> Any:
        """The values of the placeholders, from the arguments of `forward`."""
        return args

    def process_outputs(self, outputs: Any) -> Any:
        """The result of `forward`, from the value of the output node."""
        return outputs

    def additional_globals(self) -> list[tuple[str, Any]]:
        """The names and values that the other methods' source refers to."""
        return []


class _Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def _last_reads(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    """For each node, the values that nothing needs once it has run."""
    last_reader = {}
    for node in nodes:
        last_reader.update(dict.fromkeys([node, *node.all_input_nodes], node))
    dying: dict[Node, list[Node]] = {}
    for reader in dict.fromkeys(last_reader.values()):
        read = [*reader.all_input_nodes, *[reader] * (reader.op != "placeholder")]
        dying[reader] = [source for source in read if last_reader[source] is reader]
    return dying


class _Writer:
    def __init__(self, nodes: list[Node], root: str, codegen: CodeGen) -> None:
        self.nodes, self.root, self.codegen = nodes, root, codegen
        self.globals = dict(codegen.additional_globals())
        self.global_names: dict[int, str] = {}
        self.leaves: set[str] = set()
        self.namespace = _Namespace([root, "self", LEAVES, *self.globals])
        # A parameter keeps its name, for calls by keyword. Locals and then globals make way.
        self.names: dict[Node, str] = {}
        for node in nodes:
            name = node.target.lstrip("*") if node.op == "placeholder" else None
            if is_identifier(name) and (name not in self.namespace.taken or name == "self"):
                self.namespace.taken.add(name)
                self.names[node] = name
        self.namespace.taken.add(codegen._func_name)
        for node in nodes:
            if node not in self.names:
                self.names[node] = self.namespace.create_name(node.name)

    def refer(self, value: Any, hint: str) -> str:
        """The name of a global that holds `value`."""
        if id(value) not in self.global_names:
            is_own = value is torch or getattr(builtins, hint, None) is value
            if is_own and hint not in self.namespace.taken:
                name = hint
            else:
                name = self.namespace.create_name(hint)
            self.globals[name], self.global_names[id(value)] = value, name
        return self.global_names[id(value)]

    def attribute(self, owner: str, name: str) -> str:
        if is_identifier(name):
            return f"{owner}.{name}"
        return f"{self.refer(getattr, 'getattr')}({owner}, {self.value(name)})"

    def path(self, owner: str, dotted: str) -> str:
        for name in dotted.split("."):
            owner = self.attribute(owner, name)
        return owner

    def items(self, values: Iterable[Any]) -> str:
        return ", ".join(map(self.value, values))

    def value(self, value: Any) -> str:
        if isinstance(value, Node):
            if value not in self.names:
                raise RuntimeError(f"{value} is used, but it is not in this graph")
            return self.names[value]
        kind = type(value)
        if kind in (str, bytes, int, bool, type(None)) or (kind is float and math.isfinite(value)):
            return repr(value)
        if kind is tuple:
            return f"({self.items(value)}{',' * (len(value) == 1)})"
        if isinstance(value, tuple) and hasattr(kind, "_make"):
            return f"{self.value(kind)}({self.items(value)})"
        if isinstance(value, list):
            return f"[{self.items(value)}]"
        if isinstance(value, dict):
            pairs = (f"{self.value(key)}: {self.value(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if kind is slice:
            return f"{self.value(slice)}({self.items((value.start, value.stop, value.step))})"
        if path := _library_path(value):
            return self.path(self.refer(torch, "torch"), path)
        is_named = callable(value) and hasattr(value, "__name__")
        if is_named:
            return self.refer(value, _qualified_name(value).removeprefix("builtins."))
        return self.refer(value, "Ellipsis" if value is ... else f"_{kind.__name__}_constant")

    def operand(self, value: Any) -> str:
        """`value` where an operator or a dot binds to it."""
        text = self.value(value)
        return f"({text})" if text[0] == "-" else text

    def arguments(self, args: Iterable[Any], kwargs: dict[str, Any]) -> str:
        parts = list(map(self.value, args))
        for key, item in kwargs.items():
            text = f"{key} = {self.value(item)}" if is_identifier(key) else None
            parts.append(text or f"**{self.value({key: item})}")
        return f"({', '.join(parts)})"

    def call_function(self, node: Node) -> str:
        function, args = node.target, node.args
        name = getattr(function, "__name__", "")
        if getattr(operator, name, None) is function and not node.kwargs:
            if name in _INFIX and len(args) == 2:
                return f"{self.operand(args[0])} {_INFIX[name]} {self.value(args[1])}"
            if name in _PREFIX and len(args) == 1:
                return f"{_PREFIX[name]}{self.operand(args[0])}"
            if name == "getitem" and len(args) == 2 and isinstance(args[0], Node):
                return f"{self.value(args[0])}[{self.value(args[1])}]"
        if function is getattr and len(args) == 2 and isinstance(args[0], Node):
            return self.attribute(self.value(args[0]), args[1])
        callee = self.value(function)
        if callee in self.globals and (
            node.meta.get("is_wrapped") or not isinstance(function, FunctionType)
        ):
            self.leaves.add(callee)
        return callee + self.arguments(args, node.kwargs)

    def expression(self, node: Node) -> str:
        if node.op == "call_function":
            return self.call_function(node)
        if node.op == "call_method":
            owner, *rest = node.args
            text = self.value(owner) if isinstance(owner, Node) else f"({self.value(owner)})"
            return self.attribute(text, node.target) + self.arguments(rest, node.kwargs)
        member = self.path(self.root, node.target)
        return member if node.op == "get_attr" else member + self.arguments(node.args, node.kwargs)

    def annotation(self, prefix: str, node: Node) -> str:
        return "" if node.type is None else prefix + self.value(node.type)

    def parameters(self) -> list[str]:
        parts: list[str] = []
        has_default = has_star = False
        for node in self.nodes:
            if node.op != "placeholder":
                continue
            stars = "**" if node.target.startswith("**") else "*" * node.target.startswith("*")
            if has_default and not (node.args or stars or has_star):
                # Only keyword-only parameters can be required after one that is not.
                parts.append("*")
                has_star = True
            default = f" = {self.value(node.args[0])}" if node.args else ""
            parts.append(f"{stars}{self.names[node]}{self.annotation(' : ', node)}{default}")
            has_default, has_star = has_default or bool(default), has_star or bool(stars)
        return parts

    def write(self) -> PythonCode:
        body, result_type, dying = [], "", _last_reads(self.nodes)
        for node in self.nodes:
            if node.op == "output":
                result = _Verbatim(self.value(node.args[0]))
                body.append(self.codegen.generate_output(result) + "\n")
                result_type = self.annotation(" -> ", node)
            elif node.op != "placeholder":
                freed = "".join(f"{self.names[each]} = " for each in dying.get(node, ()))
                release = f";  {freed}None" if freed else ""
                body.append(f"{self.names[node]} = {self.expression(node)}{release}\n")
        if self.codegen._body_transformer:
            body = self.codegen._body_transformer(body)
        lines = "".join(f"    {line}\n" for line in ("".join(body) or "pass").splitlines())
        header = self.codegen.gen_fn_def(self.parameters(), result_type)
        return PythonCode(f"{header}\n{lines}", self.globals | {LEAVES: self.leaves})


def _write_source(nodes: Iterable[Node], root: str, codegen: CodeGen) -> PythonCode:
    """The function that computes `nodes`, and finds their attributes in the variable `root`."""
    if not is_identifier(root):
        raise ValueError(f"python_code: root_module must be an identifier, not {root!r}")
    return _Writer(list(nodes), root, codegen).write()

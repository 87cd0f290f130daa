"""Loads the declarations, and works out the forms that each implies."""

from __future__ import annotations

import enum
import importlib
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

# The declarations are imported as a package of their own, since `rushlight` needs the built core.
PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent / "src" / "rushlight"
sys.path.append(str(PACKAGE_DIRECTORY))
declare: Any = importlib.import_module("_ops._declare")
symbols: Any = importlib.import_module("_ops._symbols")
sys.path.pop()

NO_DEFAULT = inspect.Parameter.empty


class Type(NamedTuple):
    cpp: str
    kind: str  # of the parser
    accessor: str
    stub: str  # in the words of stubs/handwritten/core.pyi
    role: str = "Plain"


TYPES = {
    "Tensor": Type("const Tensor&", "Tensor", "tensor", "Tensor"),
    "Mask": Type("const Tensor&", "Tensor", "tensor", "Tensor", "Mask"),
    "Operand": Type("Operand", "Operand", "operand", "_Operand"),
    "Scalar": Type("Scalar", "Scalar", "scalar", "_Operand"),
    "int": Type("int64_t", "Int", "integer", "SupportsIndex"),
    "float": Type("double", "Float", "real", "_Real"),
    "bool": Type("bool", "Bool", "boolean", "bool"),
    "str": Type("std::string_view", "Text", "text", "str"),
    "Ints": Type("IntArrayRef", "Ints", "ints", "_Ints"),
    "Shape": Type("IntArrayRef", "Ints", "ints", "_Ints", "Shape"),
    "Dim": Type("int64_t", "Int", "integer", "SupportsIndex", "Dim"),
    "NewDim": Type("int64_t", "Int", "integer", "SupportsIndex", "NewDim"),
    "Dims": Type("IntArrayRef", "Ints", "ints", "_Ints", "Dim"),
    "SpreadDims": Type("IntArrayRef", "Ints", "ints", "_Ints", "Dim"),
    "ReducedDims": Type("IntArrayRef", "Ints", "ints", "_Ints", "ReducedDims"),
    "list[Tensor]": Type("TensorList", "Tensors", "tensors", "Sequence[Tensor]"),
    "DType": Type("ScalarType", "Dtype", "dtype", "_DType"),
    "Device": Type("Device", "Device", "device", "_Device"),
    "Layout": Type("Layout", "Layout", "layout", "layout"),
    "MemoryFormat": Type("MemoryFormat", "MemoryFormat", "memory_format", "memory_format"),
    "Generator": Type("GeneratorImpl*", "Generator", "generator", "Generator"),
    "object": Type("PyObject*", "Object", "object", "Any"),
    "Nested": Type("PyObject*", "Nested", "object", "Any"),
    "Data": Type("PyObject*", "Data", "object", "Any"),
    "Options": Type("TensorOptions", "", "options", ""),
}
RESULTS = {
    "Tensor": "Tensor", "Scalar": "Scalar", "int": "int64_t", "float": "double", "bool": "bool",
    "DType": "ScalarType", "None": "void", "object": "Object", "tuple[Tensor, ...]": "TensorVector",
}  # fmt: skip


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: str
    optional: bool = False
    default: Any = NO_DEFAULT
    keyword_only: bool = False

    @property
    def type(self) -> Type:
        return TYPES[self.annotation]

    @property
    def is_tensor(self) -> bool:
        return self.type.kind == "Tensor"

    @property
    def accepts_none(self) -> bool:
        return self.optional or self.annotation == "MemoryFormat"

    @property
    def python_default(self) -> Any:
        """As a signature shows it: None stands for a default memory format."""
        return None if isinstance(self.default, enum.Enum) else self.default

    @property
    def is_wrapped(self) -> bool:
        """Whether C++ needs std::optional to say None."""
        return self.optional and not self.is_tensor and not self.type.cpp.endswith("*")

    @property
    def cpp_type(self) -> str:
        if self.is_wrapped and self.type.kind == "Ints":
            return "OptionalIntArrayRef"
        return f"std::optional<{self.type.cpp}>" if self.is_wrapped else self.type.cpp

    @property
    def cpp_default(self) -> str | None:
        if self.default is NO_DEFAULT:
            return None
        if self.default is None and not self.is_wrapped:
            return "{}" if self.type.cpp[-1] != "*" else "nullptr"
        return cpp_literal(self.default)


OPTION_PARAMETERS = [
    Parameter(name, annotation, optional=True, default=None, keyword_only=True)
    for name, annotation in [
        ("dtype", "DType"), ("device", "Device"), ("layout", "Layout"), ("requires_grad", "bool"),
        ("pin_memory", "bool"), ("memory_format", "MemoryFormat"),
    ]
]  # fmt: skip


def cpp_literal(value: Any) -> str:
    if value is None:
        return "std::nullopt"
    if isinstance(value, declare.MemoryFormat):
        return f"MemoryFormat::{value.name}"
    if isinstance(value, tuple):
        return "{" + ", ".join(map(cpp_literal, value)) + "}"
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    spelled = repr(value).lower()
    return spelled.replace("inf", "__builtin_inf()").replace("nan", '__builtin_nan("")')


def read_parameter(parameter: inspect.Parameter) -> Parameter:
    annotation, _, none = parameter.annotation.partition(" | ")
    if annotation not in TYPES or none not in ("", "None"):
        raise TypeError(f"unknown annotation {parameter.annotation!r} on {parameter.name}")
    default = None if parameter.kind is parameter.VAR_KEYWORD else parameter.default
    keyword_only = parameter.kind >= parameter.KEYWORD_ONLY
    return Parameter(parameter.name, annotation, bool(none), default, keyword_only)


def trace(function: Callable[..., Any]) -> Any:
    """The expression that `function` computes from inputs named after its parameters."""
    names = inspect.signature(function).parameters
    inputs = {name: symbols.Symbol(symbols.Expression("input", name)) for name in names}
    return symbols.expression_of(function(**inputs))


@dataclass(frozen=True)
class Op:
    """A declaration, or the in-place form that one implies."""

    declaration: Any
    family: str
    implied_in_place: bool = False

    @property
    def identifier(self) -> str:
        """Unique in the project, but for the in-place form."""
        return str(self.declaration.definition.__name__)

    @property
    def name(self) -> str:
        return (self.declaration.name or self.identifier) + "_" * self.implied_in_place

    @property
    def cpp_name(self) -> str:
        named = self.declaration.cpp_name
        return named + "_" * self.implied_in_place if named else self.name

    @property
    def is_pointwise(self) -> bool:
        return isinstance(self.declaration, declare.pointwise)

    @property
    def mutates(self) -> bool:
        return self.name.endswith("_") and not self.name.endswith("__")

    @property
    def takes_destination(self) -> bool:
        return self.is_pointwise or bool(self.declaration.destination)

    @property
    def is_function(self) -> bool:
        declaration = self.declaration
        return bool(declaration.inplace_function if self.implied_in_place else declaration.function)

    @property
    def is_method(self) -> bool:
        has_receiver = self.parameters and self.parameters[0].type.kind in ("Tensor", "Operand")
        return bool(self.declaration.method and has_receiver)

    @property
    def accepts_tensor_and_number(self) -> bool:
        wanted = self.declaration.needs_tensor
        return not wanted or self.parameters[0].name in wanted

    @property
    def takes_out(self) -> bool:
        return bool(self.declaration.out and self.is_function and not self.implied_in_place)

    @cached_property
    def parameters(self) -> list[Parameter]:
        signature = inspect.signature(self.declaration.definition)
        parameters = [read_parameter(parameter) for parameter in signature.parameters.values()]
        if self.implied_in_place:
            parameters[0] = replace(parameters[0], annotation="Tensor")
        return parameters

    @cached_property
    def python_parameters(self) -> list[Parameter]:
        """With the options spelled out, and `out` last."""
        spelled: list[Parameter] = []
        for parameter in self.parameters:
            spelled += OPTION_PARAMETERS if parameter.annotation == "Options" else [parameter]
        if self.takes_out:
            spelled.append(
                Parameter("out", "Tensor" if self.takes_destination else "Nested", True, None, True)
            )
        return spelled

    @property
    def spread(self) -> Parameter | None:
        """The last positional parameter, if it may be given as several, as in `zeros(2, 3)`."""
        positional = [parameter for parameter in self.parameters if not parameter.keyword_only]
        spreads = positional and positional[-1].annotation in ("Shape", "SpreadDims")
        return positional[-1] if spreads else None

    @property
    def is_property(self) -> bool:
        return not self.is_pointwise and bool(self.declaration.is_property)

    @property
    def fields(self) -> str | None:
        """Of the named tuple that it returns."""
        return None if self.is_pointwise else self.declaration.fields

    def caller_parameters(self, *, method: bool) -> list[Parameter]:
        """Those of the function, or those of the method after `self`."""
        return self.python_parameters[method : -1 if method and self.takes_out else None]

    @property
    def result(self) -> str:
        return str(self.declaration.definition.__annotations__["return"])

    @property
    def cpp_result(self) -> str:
        if self.mutates and self.result == "Tensor":
            return "const Tensor&"
        return RESULTS.get(self.result) or f"std::tuple<{self.result.removeprefix('tuple[')[:-1]}>"

    @property
    def node_name(self) -> str:
        camel_case = "".join(word.capitalize() for word in self.name.split("_"))
        return self.declaration.node_name or f"{camel_case}Backward0"

    @cached_property
    def derivatives(self) -> dict[str, Any]:
        traced = {name: trace(rule) for name, rule in self.declaration.derivatives.items()}
        known = {parameter.name for parameter in self.parameters}
        for name, expression in traced.items():
            if unknown := ({name} | expression.inputs()) - known - {"grad", "result"}:
                raise TypeError(f"the derivative of {self.identifier} names {sorted(unknown)}")
        return traced


@dataclass
class Operation:
    """A function or a method of Python, and the overloads that it tries in order."""

    name: str
    overloads: list[Op]
    is_method: bool

    @property
    def spellings(self) -> list[str]:
        aliases = [
            alias + "_" * op.implied_in_place
            for op in self.overloads
            for alias in op.declaration.aliases
        ]
        return list(dict.fromkeys([self.name, *aliases]))

    @property
    def description(self) -> str:
        if self.overloads[0].implied_in_place:
            return f"The in-place form of `{self.name[:-1]}`."
        texts = dict.fromkeys(inspect.getdoc(op.declaration.definition) for op in self.overloads)
        return "\n\n".join(filter(None, texts))


@dataclass
class Family:
    name: str
    ops: list[Op]
    headers: list[str]
    kernel_headers: list[str]
    has_wide_kernels: bool  # whether its longer formulas are also built for AVX-512

    @property
    def forms(self) -> list[Op]:
        """Each operation, and the in-place form of those that have one."""
        implied = [replace(op, implied_in_place=True) for op in self.ops if op.declaration.inplace]
        return self.ops + implied

    def operations(self, *, method: bool) -> list[Operation]:
        """The family's functions, or its methods."""
        groups: dict[str, list[Op]] = {}
        for op in self.forms:
            if op.is_method if method else op.is_function:
                groups.setdefault(op.name, []).append(op)
        return [Operation(name, overloads, method) for name, overloads in groups.items()]


def load_families() -> list[Family]:
    families = []
    for path in sorted((PACKAGE_DIRECTORY / "_ops").glob("*/[!_]*.py"), key=lambda path: path.stem):
        module = importlib.import_module(f"_ops.{path.parent.name}.{path.stem}")
        declared = [
            value for value in vars(module).values() if isinstance(value, declare.Declaration)
        ]
        ops = [
            Op(value, path.stem)
            for value in declared
            if value.definition.__module__ == module.__name__
        ]
        headers = getattr(module, "HEADERS", []), getattr(module, "KERNEL_HEADERS", [])
        families.append(Family(path.stem, ops, *headers, getattr(module, "WIDE_KERNELS", False)))
    owners: dict[tuple[str, str], str] = {}
    for op in (op for family in families for op in family.forms):
        for form in ["function"] * op.is_function + ["method"] * op.is_method:
            if owners.setdefault((op.name, form), op.family) != op.family:
                raise TypeError(
                    f"the {form} {op.name} is in both {owners[op.name, form]} and {op.family}"
                )
    return families

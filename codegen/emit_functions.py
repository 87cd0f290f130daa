"""A family's C++ functions: their header, and the wrappers that record derivatives."""

from __future__ import annotations

import ast
from typing import Any

from .model import Family, Op, Parameter, cpp_literal, declare

# A derivative outlives its call, so it keeps its own copy of what an argument only points at.
OWNED = {"IntArrayRef": "Dims", "std::string_view": "std::string"}


def cpp_parameters(op: Op, *, defaults: bool, start: int = 0, required: int = 0) -> str:
    spelled: list[str] = []
    for index, parameter in reversed(list(enumerate(op.parameters))[start:]):
        defaults = defaults and index >= required and parameter.cpp_default is not None
        default = f" = {parameter.cpp_default}" if defaults else ""
        spelled.insert(0, f"{parameter.cpp_type} {parameter.name}{default}")
    return ", ".join(spelled)


def names(op: Op) -> list[str]:
    return [parameter.name for parameter in op.parameters]


def prototype(op: Op, *, defaults: bool = True, scope: str = "", required: int = 0) -> str:
    parameters = cpp_parameters(op, defaults=defaults, required=required)
    return f"{op.cpp_result} {scope}{op.cpp_name}({parameters})"


def arguments_to_tell_apart(op: Op, earlier: list[Op]) -> int:
    """How many a call must give, so that no earlier overload takes them and defaults the rest."""
    needed = [
        index + 1
        for other in earlier
        if other.cpp_name == op.cpp_name
        for index, (ours, theirs) in enumerate(zip(op.parameters, other.parameters, strict=False))
        if ours.cpp_type != theirs.cpp_type
        and all(later.cpp_default is not None for later in other.parameters[index:])
        and [p.cpp_type for p in op.parameters[:index]]
        == [p.cpp_type for p in other.parameters[:index]]
    ]
    return max(needed, default=0)


def call_with_destination(op: Op, destination: str, arguments: list[str]) -> str:
    if op.is_pointwise:
        return (
            f"pointwise_to({destination}, pointwise_ops::{op.identifier}, {', '.join(arguments)})"
        )
    name = op.declaration.cpp_name or op.declaration.name or op.identifier
    return f"native::{name}({', '.join([*arguments, destination])})"


def inline_body(op: Op) -> str | None:
    arguments = names(op)
    if not op.is_pointwise and op.declaration.expression:
        return f"return {op.declaration.expression};"
    short = (
        op.is_pointwise
        and len(arguments) <= 2
        and "Mask" not in (p.annotation for p in op.parameters)
    )
    table_call = f"(pointwise_ops::{op.identifier}, {', '.join(arguments)});"
    if op.implied_in_place and op.takes_destination:
        write = call_with_destination(op, f"Destination::over({arguments[0]})", arguments) + ";"
        if short and len(arguments) == 2:
            write = f"pointwise_in_place{table_call}"
        return f"{write} return {arguments[0]};"
    if op.takes_destination:
        return (
            f"return pointwise{table_call}"
            if short
            else f"return {call_with_destination(op, '{}', arguments)};"
        )
    return None


def emit_header(family: Family) -> str:
    include = (
        "ops/pointwise/pointwise.h"
        if any(op.takes_destination for op in family.ops)
        else "core/tensor.h"
    )
    tables, implementations, functions = [], [], []
    for op in family.ops:
        if op.is_pointwise:
            tables.append(f"extern PointwiseOp {op.identifier};")
        elif op.takes_destination:
            parameters = cpp_parameters(op, defaults=False)
            implementations.append(f"Tensor {op.cpp_name}({parameters}, Destination destination);")
        elif op.derivatives:
            implementations.append(prototype(op, defaults=False) + ";")
    forms = family.forms
    for index, op in enumerate(forms):
        head = prototype(op, required=arguments_to_tell_apart(op, forms[:index]))
        body = inline_body(op)
        functions.append(f"inline {head} {{ {body} }}" if body else f"{head};")
    return "\n".join([
        "#pragma once", f'#include "{include}"', "namespace rushlight {",
        "namespace pointwise_ops {", *tables, "}",
        "namespace native {", *implementations, "}",
        *functions, "}",
    ])  # fmt: skip


class Recorder:
    """Writes the function that runs `native::<name>` and records its node."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.parameters = {parameter.name: parameter for parameter in op.parameters}
        self.inputs = list(op.derivatives)
        self.slots: list[str] = []
        self.captures: dict[str, str] = {}
        self.saved_for: dict[str, list[int]] = {}
        self.called: set[str] = set()
        self.for_batch = False

    def takes_batches(self) -> bool:
        """Whether shifting dimensions and shapes makes the derivative serve many gradients."""
        kinds, declaration = declare.Kind, self.op.declaration
        is_regular = declaration.kind in (kinds.Along, kinds.Leading, kinds.Shape)
        return is_regular and tuple(self.inputs) == declaration.linear

    def shifted(self, parameter: Parameter) -> str:
        value = self.argument(parameter)
        if not self.for_batch or parameter.type.role not in ("Dim", "NewDim", "ReducedDims"):
            return value
        if parameter.type.kind == "Int":
            return f"backward.past_batch({value})"
        ndim = "backward.input(0).sizes.size()" if parameter.type.role == "ReducedDims" else 0
        listed = value if parameter.is_wrapped else f"IntArrayRef({value})"
        return f"IntArrayRef(backward.past_batch({listed}, {ndim}))"

    def argument(self, parameter: Parameter) -> str:
        name, owned = parameter.name, OWNED.get(parameter.type.cpp)
        if owned and parameter.is_wrapped:
            self.captures[name] = (
                f"{name} = {name} ? std::optional<{owned}>(*{name}) : std::nullopt"
            )
            return f"({name} ? {parameter.cpp_type}(*{name}) : std::nullopt)"
        if parameter.type.kind in ("Operand", "Tensors", "Object", "Nested", "Data", "Generator"):
            raise TypeError(f"the derivative of {self.op.identifier} cannot keep {name}")
        self.captures[name] = f"{name} = {owned}({name})" if owned else name
        return name

    def attribute(self, node: Any, index: int) -> str:
        owner, is_shape = node.arguments[0].name, node.name == "shape"
        if owner == self.inputs[index] and is_shape and self.for_batch:
            return f"backward.with_batch(backward.input({index}).sizes)"
        if owner == self.inputs[index]:
            return f"backward.input({index}).{'sizes' if is_shape else 'dtype'}"
        if owner in ("grad", "result"):
            return f"backward.grad().{'sizes' if is_shape else 'dtype'}()"
        name = f"{owner}_{node.name}"
        self.captures[name] = f"{name} = " + (
            f"Dims({owner}.sizes())" if is_shape else f"{owner}.dtype()"
        )
        return name

    def spell(self, node: Any, index: int) -> str:
        if node.kind == "constant":
            return cpp_literal(ast.literal_eval(node.name))
        if node.kind == "enumerator":
            return str(node.name)
        if node.kind == "attribute":
            return self.attribute(node, index)
        if node.kind != "input":
            name = "conj_physical" if node.kind == "conjugate" else node.name
            self.called.add(name)
            arguments = ", ".join(self.spell(argument, index) for argument in node.arguments)
            return f"rushlight::{name}({arguments})" if name else f"{{{arguments}}}"
        if node.name == "grad":
            return "backward.grad()"
        if node.name != "result" and not self.parameters[node.name].is_tensor:
            return self.shifted(self.parameters[node.name])
        if node.name not in self.slots:
            self.slots.append(node.name)
        self.saved_for.setdefault(node.name, []).append(index)
        return f"backward.saved({self.slots.index(node.name)})"

    def save(self, name: str) -> str:
        needed = " || ".join(f"node.needs({index})" for index in sorted(set(self.saved_for[name])))
        method = "save_output" if name == "result" else "save"
        return f"  if ({needed}) node.{method}({self.slots.index(name)}, {name});"

    def rules(self) -> list[str]:
        return [
            f"    if (backward.needs({index})) "
            f"backward.set({index}, {self.spell(expression, index)});"
            for index, expression in enumerate(self.op.derivatives.values())
        ]

    def emit(self) -> str:
        op = self.op
        if op.cpp_result != "Tensor":
            raise TypeError(f"{op.identifier} must return one new tensor, or record its own node")
        rules, offer = self.rules(), []
        if self.takes_batches():
            self.for_batch = True
            if (batched := self.rules()) != rules:
                rules = ["if (RL_UNLIKELY(backward.is_batched())) {", *batched, "return; }", *rules]
            # A tensor with no dimensions answers to dimension 0, which its gradients would not.
            is_along = op.declaration.kind is declare.Kind.Along
            names_dim = is_along and any(
                p.type.role in ("Dim", "ReducedDims") for p in op.parameters
            )
            offer = [f"if ({self.inputs[0]}.dim() > 0) " * names_dim + "node.take_batches();"]
        run = f"native::{op.cpp_name}({', '.join(names(op))})"
        inputs, is_view = ", ".join(self.inputs), op.declaration.view
        lines = [prototype(op, defaults=False) + " {"]
        if is_view:
            lines += [f"  Tensor result = {run};", f"  mark_view(result, {names(op)[0]});"]
        lines += [
            f"  if (RL_LIKELY(!should_record({inputs}))) return {'result' if is_view else run};",
            f'  Recording node("{op.node_name}", {inputs});',
            *offer,
            *(self.save(name) for name in self.slots if name != "result"),
            *([] if is_view else [f"  Tensor result = {run};"]),
            f"  node.set_backward([{', '.join(self.captures.values())}](Backward& backward) {{",
            *rules,
            "  });",
            f"  node.{'attach_view' if is_view else 'attach'}(result);",
            *(self.save(name) for name in self.slots if name == "result"),
            "  return result;",
            "}",
        ]
        return "\n".join(lines)


def in_place_by_copy(op: Op) -> str:
    first, *rest = names(op)
    tensors = [
        p.name
        for p in op.parameters
        if p.type.kind in ("Tensor", "Operand", "Tensors") and not p.is_wrapped
    ]
    source = f"preserved({first}, should_record({', '.join(tensors)}))"
    result = f"rushlight::{op.cpp_name[:-1]}({', '.join([source, *rest])})"
    body = f'return deliver_in_place({result}, {first}, "{op.name}");'
    return f"{prototype(op, defaults=False)} {{ {body} }}"


def emit_wrappers(family: Family, families: list[Family]) -> tuple[set[str], list[str]]:
    """The headers that the wrappers need, and their definitions."""
    headers, definitions = set(family.headers), []
    for op in family.forms:
        if op.takes_destination:
            continue
        if op.implied_in_place:
            headers |= {"autograd/record.h", "ops/deliver.h"}
            definitions.append(in_place_by_copy(op))
        elif op.derivatives:
            recorder = Recorder(op)
            definitions.append(recorder.emit())
            headers.add("autograd/record.h")
            headers |= {
                f"generated/ops/{other.name}.h"
                for other in families
                if any(candidate.cpp_name in recorder.called for candidate in other.ops)
            }
    return headers, definitions

"""What the gate is told of each declaration: a table for C++, and a literal for Python."""

from __future__ import annotations

from typing import Any

from .emit_pointwise import bits
from .model import NO_DEFAULT, Op, Parameter, cpp_literal, declare


def role(op: Op, parameter: Parameter) -> str:
    if parameter.name == "out":
        return "Out"
    return "Unmapped" if parameter.name in op.declaration.unmapped else parameter.type.role


def parameter_row(op: Op, parameter: Parameter) -> str:
    cells = [
        cpp_literal(parameter.name),
        f"ArgumentType::{parameter.type.kind}",
        cpp_literal(parameter.accepts_none),
        f"Role::{role(op, parameter)}",
    ]
    if parameter.annotation in ("Dim", "NewDim") and type(parameter.default) is int:
        cells.append(str(parameter.default))
    return "{" + ", ".join(cells) + "}"


def traits(op: Op) -> list[str]:
    declaration, kinds = op.declaration, declare.Kind
    is_native, is_view = not op.is_pointwise, not op.is_pointwise and declaration.view
    looks_at_no_element = declaration.kind in (kinds.Graph, kinds.Query, kinds.Control)
    held = {
        "ChecksDevices": op.takes_destination
        or is_view
        or looks_at_no_element
        or declaration.kind in (kinds.Factory, kinds.Memory)
        or declaration.checks_devices,
        "HandlesLazyBits": is_native and (is_view or looks_at_no_element or declaration.lazy_bits),
        "Mutates": op.mutates or (is_native and declaration.mutates),
        "View": is_view,
        "Detaches": is_native and declaration.detaches,
        "CallsBack": is_native and declaration.calls_back,
        "HiddenFromOverrides": is_native and not declaration.overridable,
    }
    return [name for name, holds in held.items() if holds]


def description(op: Op) -> str:
    """`_dispatch/primitives.py` reads this."""
    declaration = op.declaration
    parameters = [
        (p.name, p.annotation, p.type.kind, role(op, p), p.keyword_only)
        + (() if p.default is NO_DEFAULT else (p.python_default,))
        for p in op.python_parameters
    ]
    fields: dict[str, Any] = {
        "kind": declaration.kind.name,
        "traits": traits(op),
        "result": op.result,
        "rank": declaration.rank,
        "linear": declaration.linear,
        "factor": declaration.factor,
        "written_places": tuple(
            place
            for place, parameter in enumerate(op.parameters)
            if not op.is_pointwise and parameter.name in declaration.writes
        ),
        "autocast": declaration.autocast and not op.mutates and declaration.autocast.value,
        "decomposed_in": not (op.is_pointwise or op.implied_in_place) and declaration.decomposition,
        "functional": op.implied_in_place and op.identifier,
    }
    return repr((parameters, {name: value for name, value in fields.items() if value}))


def declaration_row(op: Op, chooser: str) -> str:
    declaration, names = op.declaration, [parameter.name for parameter in op.python_parameters]
    if unknown := {*declaration.linear, *declaration.unmapped} - set(names):
        raise TypeError(f"the declaration of {op.identifier} names {sorted(unknown)}")
    cells = [
        cpp_literal(op.name),
        cpp_literal(op.identifier + "_" * op.implied_in_place),
        cpp_literal(description(op)),
        f"Kind::{declaration.kind.name}",
        " | ".join(f"Declaration::k{trait}" for trait in traits(op)) or 0,
        declaration.rank,
        names.index(declaration.factor) if declaration.factor else -1,
        bits([name in declaration.linear for name in names]),
        chooser,
    ]
    return "{" + ", ".join(map(str, cells)) + "}"

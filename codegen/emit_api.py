"""The headers that give users' C++ every operation, as a function and as a method of Tensor."""

from __future__ import annotations

from .emit_functions import cpp_parameters, names
from .model import Family, Op


def is_method(op: Op) -> bool:
    # An accessor's expression calls the member of Tensor that already has its name.
    is_accessor = (getattr(op.declaration, "expression", None) or "").startswith("input.")
    return op.is_method and op.result != "object" and not is_accessor


def methods(families: list[Family]) -> list[Op]:
    """One operation for each distinct signature."""
    ops = [op for family in families for op in family.forms if is_method(op)]
    return list(
        {(op.cpp_name, *(p.cpp_type for p in op.parameters[1:])): op for op in ops}.values()
    )


def signature(op: Op, *, in_class: bool) -> str:
    result = "SmallVector<Tensor, 4>" if op.cpp_result == "TensorVector" else op.cpp_result
    parameters = cpp_parameters(op, defaults=in_class, start=1)
    return f"inline {result} {'' if in_class else 'Tensor::'}{op.cpp_name}({parameters}) const"


def emit_method_declarations(families: list[Family]) -> str:
    return "\n".join(f"{signature(op, in_class=True)};" for op in methods(families))


def emit_api(families: list[Family]) -> str:
    definitions = [
        f"{signature(op, in_class=False)} "
        f"{{ return rushlight::{op.cpp_name}({', '.join(['*this', *names(op)[1:]])}); }}"
        for op in methods(families)
    ]
    includes = [f'#include "generated/ops/{family.name}.h"' for family in families]
    return "\n".join(["#pragma once", *includes, "namespace rushlight {", *definitions, "}"])

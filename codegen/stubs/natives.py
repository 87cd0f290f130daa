"""The stubs of the declared operations."""

from __future__ import annotations

from ..model import NO_DEFAULT, Family, Op, Operation, Parameter
from .stub import Stub, function_text

_RESULTS = {"object": "Any", "Scalar": "Any", "DType": "dtype"}


def default_text(value: object) -> str:
    """A default, spelled out if it is a plain literal."""
    is_literal = type(value) in (type(None), bool, int, float, str)
    return repr(value) if is_literal and repr(value) not in ("inf", "-inf", "nan") else "..."


def _parameter(parameter: Parameter) -> str:
    # The parser takes any object for an `out` that may be several tensors.
    is_any_out = (parameter.name, parameter.annotation) == ("out", "Nested")
    kind = "Tensor | Sequence[Tensor]" if is_any_out else parameter.type.stub
    text = f"{parameter.name}: {kind}{' | None' * parameter.accepts_none}"
    if parameter.default is NO_DEFAULT:
        return text
    return f"{text} = {default_text(parameter.python_default)}"


def _result(op: Op, *, method: bool) -> str:
    if op.fields:
        return f"return_types.{op.name}"
    return "Self" if method and op.mutates else _RESULTS.get(op.result, op.result)


def _forms(op: Op, *, method: bool) -> list[str]:
    parameters = op.caller_parameters(method=method)
    positional = ["self"] * method + [_parameter(p) for p in parameters if not p.keyword_only]
    keywords = [_parameter(p) for p in parameters if p.keyword_only]
    lists = [positional + ["*"] * bool(keywords) + keywords]
    if op.spread:
        lists.append([*positional[:-1], f"*{op.spread.name}: SupportsIndex", *keywords])
    return [f"({', '.join(each)}) -> {_result(op, method=method)}" for each in lists]


def _add(core: Stub, operation: Operation) -> None:
    method, first = operation.is_method, operation.overloads[0]
    forms = [form for op in operation.overloads for form in _forms(op, method=method)]
    decorator = "property" if method and first.is_property else ""
    for name in operation.spellings:
        text = function_text(name, forms, operation.description, decorator)
        core.add(text, owner="Tensor" if method else None)
    if not method and first.declaration.public:
        core.all += operation.spellings


def add_natives(core: Stub, families: list[Family]) -> None:
    """Give the core's stub every declared function, method and property."""
    for family in families:
        for operation in family.operations(method=False) + family.operations(method=True):
            _add(core, operation)

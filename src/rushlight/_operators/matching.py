"""Finds the operator that a call of a primitive is, by the names and types of their parameters."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from .._C import _Primitive
from .._dispatch.torch_dispatch import TAGS
from .aten import aten
from .overloads import OpOverload, namespace
from .schema import Argument, FunctionSchema, Kwargs

_RENAMED = {
    "true_divide": "div", "true_divide_": "div_", "item": "_local_scalar_dense",
    "_threshold": "threshold", "_threshold_": "threshold_", "_prelu": "_prelu_kernel",
    "_complex": "complex", "_nansum": "nansum", "_logit": "logit", "det": "linalg_det",
    "inverse": "linalg_inv",
}  # fmt: skip
_SCHEMA_TYPES = {
    "Tensor": "Tensor", "Tensors": "Tensor[]", "Scalar": "Scalar", "Int": "int", "Ints": "int[]",
    "Float": "float", "Bool": "bool", "Text": "str", "Dtype": "ScalarType",
}  # fmt: skip

Args = tuple[Any, ...]
Getter = Callable[[Args], Any]


class Match(NamedTuple):
    """An operator, and how to make its call of the primitive's arguments."""

    func: OpOverload
    arrange: Callable[[Args], tuple[Args, Kwargs]]


def aten_name(op: _Primitive) -> str:
    """What ATen calls a primitive, if it has it."""
    name = _RENAMED.get(op.name, op.name)
    is_special = not hasattr(aten, name) and hasattr(aten, f"special_{name}")
    return f"special_{name}" if is_special else name


def _sources(op: _Primitive, args: Args, schema: FunctionSchema) -> dict[str, int] | None:
    """For each argument of the schema, the parameter that feeds it. None if one has no place."""
    names = [argument.name for argument in schema.arguments if not argument.is_out]
    own = {each.name.rstrip("_"): index for index, each in enumerate(op.parameters)}
    out = own.pop("out", None)
    if any(each.is_out for each in schema.arguments) != (out is not None and args[out] is not None):
        return None
    sources = {name: own.pop(name) for name in names if name in own}
    vacant = [each.name for each in schema.positional if each.name not in sources]
    for index in own.values():
        if vacant and not op.parameters[index].keyword_only:
            sources[vacant.pop(0)] = index
        elif args[index] is not op.defaults[index]:
            return None
    return sources


def _getter(argument: Argument, index: int | None, args: Args) -> Getter | None:
    if index is None or (args[index] is None and not argument.is_optional):
        is_missing = argument.is_required and not argument.is_optional
        return None if is_missing else lambda args: argument.default_value
    if not (argument.is_list or argument.base == "float"):
        return operator.itemgetter(index)
    return lambda args: argument.normalized(args[index])


def _match(op: _Primitive, args: Args, func: OpOverload) -> Match | None:
    schema = func._schema
    if (sources := _sources(op, args, schema)) is None:
        return None
    getters: list[Any] = [
        _getter(each, sources.get(each.name), args) for each in schema.arguments if not each.is_out
    ]
    count = len(schema.arguments) - len(getters)
    out = op.positions.get("out", 0)
    parts = [lambda args, place=place: args[out][place] for place in range(count)]
    getters += [operator.itemgetter(out)] if count == 1 else parts
    if None in getters or not func.takes([get(args) for get in getters]):
        return None
    needed = [sources.get(each.name) for each in schema.positional if each.is_required]
    is_bare = not count and all(type(get) is operator.itemgetter for get in getters[: len(needed)])
    others = set(range(len(args))) - set(needed)
    if is_bare and needed == [*range(len(needed))] and all(args[i] is None for i in others):
        return Match(func, lambda args: (args[: len(needed)], {}))
    return Match(func, lambda args: schema.shortest([get(args) for get in getters]))


def match_in_aten(op: _Primitive, args: Args) -> Match | None:
    """It holds for any call whose arguments have these types, and the same ones left out."""
    name = aten_name(op)
    is_private = name.startswith("_") and name == op.name
    packet = None if is_private else getattr(aten, name, None)
    overloads = [func for func in packet.op_overloads() if func.function] if packet else []
    # One that PyTorch shows to modes is best, and then the simplest.
    overloads.sort(key=lambda func: (func.is_composite, len(func._schema.arguments)))
    return next((found for func in overloads if (found := _match(op, args, func))), None)


class OwnOverload(OpOverload):
    """A primitive that ATen has no counterpart of, as `torch.ops.rushlight.<identifier>`."""

    def __init__(self, op: _Primitive, has_out: bool) -> None:
        def declared(parameter: Any) -> str:
            kind = _SCHEMA_TYPES.get(parameter.type, "Any")
            is_written = parameter.name == "out" or (op.mutates and parameter is op.parameters[0])
            kind = kind.replace("Tensor", "Tensor(a!)") if is_written else kind
            return f"{kind}{'?' * ('None' in parameter.annotation)} {parameter.name}"

        parameters = [declared(each) for each in op.parameters if has_out or each.name != "out"]
        result = "Tensor" if getattr(op, "result", None) == "Tensor" else "Any"
        name = f"rushlight::{op.identifier}{'.out' * has_out}"
        packet = namespace("rushlight")._packet(op.identifier)
        tags = [TAGS["nondeterministic_seeded"]] * (op.kind == "Random")
        super().__init__(
            packet, FunctionSchema(f"{name}({', '.join(parameters)}) -> {result}"), tags
        )
        self.op = op
        packet._add(self)

    def run(self, args: Args, kwargs: Kwargs) -> Any:
        return self.op(*args, **kwargs)


@functools.cache
def _own_match(op: _Primitive, has_out: bool) -> Match:
    func = OwnOverload(op, has_out)
    return Match(func, lambda args: (args[: len(func._schema.arguments)], {}))


def match_in_rushlight(op: _Primitive, args: Args) -> Match:
    return _own_match(op, "out" in op.positions and args[op.positions["out"]] is not None)

"""The schema of a Python function, from its annotations."""

from __future__ import annotations

import inspect
import json
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import rushlight as torch

_NAMES: dict[Any, str] = {
    torch.Tensor: "Tensor", int: "SymInt", float: "float", bool: "bool", str: "str",
    torch.dtype: "ScalarType", torch.device: "Device",
}  # fmt: skip


def _type_text(annotation: Any) -> str:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        others = set(parts) - {type(None)}
        if len(others) == 1 or others == {int, float, bool}:
            base = _type_text(others.pop()) if len(others) == 1 else "Scalar"
            return base + "?" * (type(None) in parts)
    elif origin in (list, Sequence) and parts:
        return f"{_type_text(parts[0])}[]"
    elif origin is None and annotation in _NAMES:
        return _NAMES[annotation]
    raise ValueError(f"infer_schema: an operator cannot have the unsupported type {annotation}")


def _default_text(name: str, value: Any) -> str:
    if isinstance(value, str | torch.device):
        return json.dumps(str(value), ensure_ascii=False)
    if value is None or isinstance(value, int | float | torch.dtype):
        return str(value).rpartition(".")[2] if isinstance(value, torch.dtype) else str(value)
    raise ValueError(f"infer_schema: parameter {name} has an unsupported default value {value!r}")


def _results_text(annotation: Any) -> str:
    if annotation in (None, type(None)):
        return "()"
    if typing.get_origin(annotation) is not tuple:
        return _type_text(annotation)
    return f"({', '.join(map(_type_text, typing.get_args(annotation)))})"


def _resolved(annotation: Any, function: Any) -> Any:
    """What an annotation that was left as text stands for."""
    if not isinstance(annotation, str):
        return annotation
    names = {**vars(typing), "torch": torch, "Tensor": torch.Tensor}
    try:
        return eval(annotation, names | getattr(inspect.unwrap(function), "__globals__", {}))
    except (NameError, AttributeError) as error:
        raise ValueError(f"infer_schema: cannot read the annotation {annotation}") from error


def infer_schema(
    prototype_function: Callable[..., Any],
    /,
    *,
    mutates_args: str | Iterable[str],
    op_name: str | None = None,
) -> str:
    """The schema of an annotated function, which starts with `op_name` if that is given.

    `mutates_args` names the parameters that it writes to, or is "unknown" for all its tensors.
    """
    signature, items = inspect.signature(prototype_function), []
    is_unknown = mutates_args == "unknown"
    written = set() if is_unknown else set(mutates_args)
    if isinstance(mutates_args, str) != is_unknown or written - set(signature.parameters):
        raise ValueError(
            f"infer_schema: mutates_args={mutates_args!r} must name parameters of {signature}"
        )
    for place, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ValueError(f"infer_schema: parameter {parameter} is positional-only or variadic")
        if parameter.annotation is parameter.empty:
            raise ValueError(f"infer_schema: parameter {name} must have a type annotation")
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in items:
            items.append("*")
        text = _type_text(_resolved(parameter.annotation, prototype_function))
        if name in written and not text.startswith("Tensor"):
            raise ValueError(f"infer_schema: parameter {name} is no tensor, so cannot be mutated")
        if name in written or is_unknown:
            text = text.replace("Tensor", f"Tensor(a{place}!)")
        has_default = parameter.default is not parameter.empty
        items.append(
            f"{text} {name}" + (f"={_default_text(name, parameter.default)}" if has_default else "")
        )
    if signature.return_annotation is signature.empty:
        raise ValueError("infer_schema: the function needs a return type annotation")
    results = _results_text(_resolved(signature.return_annotation, prototype_function))
    return f"{op_name or ''}({', '.join(items)}) -> {results}"

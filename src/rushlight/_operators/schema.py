"""The signature of an operator, such as `add(Tensor self, Tensor other, *, Scalar alpha=1)`."""

from __future__ import annotations

import ast
import numbers
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._C import Generator, Tensor
from .._core import constants

Kwargs = dict[str, Any]

_WHOLE = re.compile(r"\s*((?:\w+::)?\w*)(?:\.(\w+))?\s*\((.*)\)\s*->\s*([^>]*)", re.DOTALL)
_ARGUMENT = re.compile(
    r"(?P<base>\w+)(?P<early>\([^)]*\))?(?P<suffix>(?:\?|\[\d*\])*)(?P<late>\([^)]*\))?"
    r"(?:\s+(?P<name>\w+)(?:\s*=\s*(?P<default>.+))?)?",
    re.DOTALL,
)
# Up to a comma that is outside strings and brackets.
_ITEM = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\([^)]*\)|\[[^]]*\]|[^,])+""")
_CLASSES: dict[str, Any] = {
    "Tensor": Tensor, "int": numbers.Integral, "SymInt": numbers.Integral, "float": numbers.Real,
    "SymFloat": numbers.Real, "complex": numbers.Complex, "Scalar": numbers.Complex, "bool": int,
    "SymBool": int, "str": str, "ScalarType": constants.dtype, "Layout": constants.layout,
    "Device": constants.device | str, "MemoryFormat": constants.memory_format,
    "Generator": Generator, "Storage": object, "Stream": object, "Any": object,
    "QScheme": object,
}  # fmt: skip
_SHOWN_AS = {"Scalar": "number"} | dict.fromkeys(
    ["SymInt", "ScalarType", "Layout", "MemoryFormat"], "int"
)
_NAMED_DEFAULTS = {"Mean": 1, "inf": float("inf"), "-inf": float("-inf"), **constants.NAMED}


@dataclass(frozen=True)
class AliasInfo:
    """Arguments and results with a name in common share memory."""

    before_set: frozenset[str]
    after_set: frozenset[str]
    is_write: bool


def _read_alias(text: str) -> AliasInfo:
    before, _, after = text.strip("()").replace("!", "").partition("->")
    names = (frozenset(re.findall(r"[\w*]+", part)) for part in (before, after or before))
    return AliasInfo(next(names), next(names), "!" in text)


def _read_default(text: str) -> Any:
    try:
        return _NAMED_DEFAULTS[text] if text in _NAMED_DEFAULTS else ast.literal_eval(text)
    except (SyntaxError, ValueError):
        raise RuntimeError(f"a schema cannot have the default {text}") from None


def _test_for(base: str, layers: list[str]) -> Callable[[Any], bool]:
    if not layers:
        expected = _CLASSES[base]
        return lambda value: isinstance(value, expected)
    inner = _test_for(base, layers[:-1])
    if layers[-1] == "?":
        return lambda value: value is None or inner(value)
    repeats = layers[-1] != "[]"
    return lambda value: (
        all(map(inner, value)) if isinstance(value, list | tuple) else repeats and inner(value)
    )


class Argument:
    """A parameter or a result."""

    def __init__(self, text: str, kwarg_only: bool = False) -> None:
        parts = _ARGUMENT.fullmatch(re.sub(r"^Tensor!", "Tensor(!)", text))
        if parts is None or parts["base"] not in _CLASSES:
            raise RuntimeError(f"a schema cannot have '{text}'")
        self.text, self.kwarg_only, self.name = text, kwarg_only, parts["name"] or ""
        self.base, self.suffix = parts["base"], parts["suffix"]
        alias = parts["early"] or parts["late"]
        self.alias_info = _read_alias(alias) if alias else None
        self.is_write = bool(alias) and "!" in alias
        self.is_out = self.is_write and kwarg_only
        self.is_list, self.is_optional = "[" in self.suffix, self.suffix.endswith("?")
        length = re.search(r"\d+", self.suffix)
        self.N = int(length[0]) if length else None
        layers = re.findall(r"\?|\[\d*\]", self.suffix)
        self.accepts = _test_for(self.base, layers)
        self.type = _SHOWN_AS.get(self.base, self.base)
        for layer in layers:
            self.type = f"{'Optional' if layer == '?' else 'List'}[{self.type}]"
        self.is_required = parts["default"] is None
        self.default_value = None if self.is_required else _read_default(parts["default"].strip())
        self.default_value = self.normalized(self.default_value)

    def has_default_value(self) -> bool:
        return not self.is_required

    def normalized(self, value: Any) -> Any:
        """`value` as a kernel is given it: a sequence as a list, which one number may fill."""
        if value is None:
            return None
        if not self.is_list:
            return float(value) if self.base == "float" and type(value) is int else value
        items = list(value) if isinstance(value, list | tuple) else [value]
        return items * self.N if self.N and len(items) == 1 else items

    def is_default(self, value: Any) -> bool:
        default = self.default_value
        is_comparable = not self.is_required and type(value) is type(default)
        return is_comparable and value == default

    def __repr__(self) -> str:
        return self.text


def _items(text: str) -> list[str]:
    return [item for found in _ITEM.findall(text) if (item := found.strip())]


class FunctionSchema:
    """What an operator takes and gives, and which of those it writes to or aliases."""

    def __init__(self, text: str) -> None:
        whole = _WHOLE.fullmatch(text)
        if whole is None:
            raise RuntimeError(f"expected a schema like 'name(Tensor x) -> Tensor', not '{text}'")
        self.name, self.overload_name, items = whole[1], whole[2] or "", _items(whole[3])
        star = items.index("*") if "*" in items else len(items)
        self.positional = [Argument(item) for item in items[:star]]
        self.keywords = [Argument(item, True) for item in items[star + 1 :]]
        self.arguments = self.positional + self.keywords
        names = [argument.name for argument in self.arguments]
        if "" in names or len(set(names)) < len(names):
            raise RuntimeError(f"each argument needs a name of its own, in '{text}'")
        results = whole[4].strip()
        self.returns = [*map(Argument, _items(results[1:-1] if results[:1] == "(" else results))]
        self.is_mutable = any(argument.is_write for argument in self.arguments)
        self._signature = f"({', '.join(items)}) -> {results}"

    def bind(self, args: tuple[Any, ...], kwargs: Kwargs) -> list[Any]:
        """A value for each argument."""
        if len(args) > len(self.positional):
            self.refuse(f"takes {len(self.positional)} positional arguments, not {len(args)}")
        values, unused = list(args), dict(kwargs)
        for argument in self.arguments[len(args) :]:
            if argument.is_required and argument.name not in unused:
                self.refuse(f"is missing value for argument '{argument.name}'")
            values.append(unused.pop(argument.name, argument.default_value))
        if unused:
            self.refuse(f"has no place for the keyword arguments {list(unused)}")
        return values

    def checked(self, values: list[Any]) -> list[Any]:
        """The same as a kernel is given them, if they have the right types."""
        for argument, value in zip(self.arguments, values, strict=True):
            if not argument.accepts(value):
                self.refuse(
                    f"Expected a value of type '{argument.type}' for argument '{argument.name}', "
                    f"not {type(value).__name__}"
                )
        return [each.normalized(value) for each, value in zip(self.arguments, values, strict=True)]

    def spread(self, values: Any) -> tuple[tuple[Any, ...], Kwargs]:
        """The call that `bind` would turn into these values, with every one of them given."""
        count = len(self.positional)
        named = zip(self.keywords, values[count:], strict=True)
        return tuple(values[:count]), {argument.name: value for argument, value in named}

    def shortest(self, values: Any) -> tuple[tuple[Any, ...], Kwargs]:
        """The same without the defaults that can be left out."""
        count = len(self.positional)
        named = zip(self.keywords, values[count:], strict=True)
        while count and self.positional[count - 1].is_default(values[count - 1]):
            count -= 1
        kwargs = {
            argument.name: value for argument, value in named if not argument.is_default(value)
        }
        return tuple(values[:count]), kwargs

    def refuse(self, problem: str) -> None:
        raise RuntimeError(f"{self.name}() {problem}. Declaration: {self}")

    def __repr__(self) -> str:
        return f"{self.name}{'.' * bool(self.overload_name)}{self.overload_name}{self._signature}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FunctionSchema) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

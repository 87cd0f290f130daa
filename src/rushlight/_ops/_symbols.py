"""Symbols that record the expression that a formula or a derivative computes."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Expression:
    """One node of a recorded expression. Equal nodes are computed once."""

    # input, constant, enumerator, vector, lanewise, declared, seldom, conjugate, pick, attribute
    # or cpp
    kind: str
    name: str
    arguments: tuple[Expression, ...] = ()

    def walk(self) -> list[Expression]:
        """Every distinct node, each after its arguments."""
        seen: dict[Expression, None] = {}

        def visit(node: Expression) -> None:
            if node not in seen:
                for argument in node.arguments:
                    visit(argument)
                seen[node] = None

        visit(self)
        return list(seen)

    def inputs(self) -> set[str]:
        return {node.name for node in self.walk() if node.kind == "input"}


def expression_of(value: Any) -> Expression:
    if isinstance(value, Symbol):
        return value.expression
    if isinstance(value, list | tuple):
        return Expression("cpp", "", tuple(map(expression_of, value)))
    if isinstance(value, enum.Enum):
        return Expression("enumerator", f"{type(value).__name__}::{value.name}")
    return Expression("constant", repr(value))


def _call(kind: str, name: str, *arguments: Any) -> Symbol:
    return Symbol(Expression(kind, name, tuple(map(expression_of, arguments))))


def _operator(name: str, *, reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: _call("vector", name, *operands[:: -1 if reflected else 1])


class Symbol:
    """Stands for a tensor or an argument. A method call is the operation of that name."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("true_divide"), _operator("true_divide", reflected=True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ["lt", "le", "gt", "ge"])
    __eq__, __ne__ = _operator("eq"), _operator("ne")
    __and__, __or__, __xor__ = map(_operator, ["bitwise_and", "bitwise_or", "bitwise_xor"])
    __neg__, __invert__ = _operator("neg"), _operator("bitwise_not")

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on a value; use where()")

    def conj(self) -> Symbol:
        return _call("conjugate", "conjugated", self)

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "dtype"):
            return _call("attribute", name, self)
        return lambda *arguments: _call("vector", name, self, *arguments)


class Functions:
    """Any attribute is a function that records a call of that name."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *arguments: _call(self._kind, name, *arguments)


# `simd::<name>` in a kernel, and the pointwise operation of that name under create_graph.
vector = Functions("vector")
# The same for a function that gains nothing from vectors, whose kernel takes one element at a time.
lanewise = Functions("lanewise")
# A pointwise operation: its formula in a kernel, and one step with its own derivative under
# create_graph.
declared = Functions("declared")
# In the derivative of a `native` operation: any C++ function that the family's headers declare.
cpp = Functions("cpp")

# A formula made of these is cheap enough that its loop is worth compiling in more than one form.
SINGLE_INSTRUCTIONS = {
    "add", "sub", "mul", "true_divide", "neg", "multiply_add", "sqrt", "abs", "maximum", "minimum",
    "where", "eq", "ne", "lt", "le", "gt", "ge", "bitwise_and", "bitwise_or", "bitwise_not",
    "floor", "ceil", "trunc", "round", "sign", "sgn", "signbit", "copysign", "at_least", "at_most",
    "tied_to",
}  # fmt: skip

CATEGORIES = ("boolean", "integer", "floating", "complex")


def seldom(condition: Any, rare: Any, usual: Any) -> Any:
    """`where`, whose kernel computes `rare` only for a vector in which `condition` holds."""
    return _call("seldom", "where", condition, rare, usual)


def pick(default: Any = None, **by_category: Any) -> Any:
    """An expression that differs between the categories of dtype."""
    if unknown := by_category.keys() - set(CATEGORIES):
        raise TypeError(f"pick() got unknown categories {sorted(unknown)}")
    return _call("pick", "", *(by_category.get(category, default) for category in CATEGORIES))

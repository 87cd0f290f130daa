"""Handlers that are written in Python.

A handler is a context. While it is entered, each call of a primitive on that thread comes to
`rule_for(op)` once, and from then on to the rule that it returned, as `rule(handler, op, *args)`.
None passes the call on without running Python. A rule runs with its handler hidden, so `op(*args)`
goes on to the next one; `handler.within(function, ...)` shows it again.

A class may also define:

    handle_composite(self, composite, run, args, kwargs)   which should call `run(args, kwargs)`
    begin_node(self, node, grads, needs)                   before each node of a backward pass
    end_node(self, node, results)                          after it, with None if it raised
"""

from __future__ import annotations

from .. import _C
from .._C import _Handler, _Primitive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


# A handler goes above those of its own rank and lower ones, whenever they were entered.
OBSERVER, AUTOCAST, TRANSFORM = range(3)


class Rules(dict[_Primitive, "Callable[..., Any] | None"]):
    """The rule for each primitive, which `choose` is asked for once."""

    def __init__(self, choose: Callable[[_Primitive], Callable[..., Any] | None]) -> None:
        self.choose = choose

    def __missing__(self, op: _Primitive) -> Callable[..., Any] | None:
        return self.setdefault(op, self.choose(op))


class Handler(_Handler):
    """Subclasses set `rank`, and define `rule_for`."""

    rank = OBSERVER
    _rules: Rules

    def __init_subclass__(cls) -> None:
        cls._rules = Rules(cls.rule_for)

    def __init__(self) -> None:
        self.rules = self._rules

    @staticmethod
    def rule_for(op: _Primitive) -> Callable[..., Any] | None:
        """The function that handles `op`, for every handler of this class."""
        return None


def begin_node(node: Any, grads: tuple[Any, ...], needs: tuple[bool, ...]) -> list[Any]:
    watching: list[Any] = [each for each in _C._handlers() if hasattr(each, "begin_node")]
    for handler in reversed(watching):
        handler.beneath(handler.begin_node, node, grads, needs)
    return watching


def end_node(watching: list[Any], node: Any, results: tuple[Any, ...] | None) -> None:
    for handler in watching:
        handler.beneath(handler.end_node, node, results)


class RuleBook:
    """Rules by the identifiers of primitives. One that returns NotImplemented declines the call."""

    def __init__(self) -> None:
        self._rules: dict[str, Callable[..., Any]] = {}

    def get(self, op: _Primitive) -> Callable[..., Any] | None:
        return self._rules.get(op.identifier)

    def rule(self, identifiers: str) -> Callable[[Any], Any]:
        """Decorate a `rule(handler, op, *args)`, which runs beneath the handler."""

        def register(function: Any) -> Any:
            self._rules |= dict.fromkeys(identifiers.split(), function)
            return function

        return register

    def rewrite(self, identifiers: str) -> Callable[[Any], Any]:
        """Decorate a function of the arguments, made of calls that the handler sees in turn."""

        def register(function: Any) -> Any:
            self.rule(identifiers)(within(function))
            return function

        return register


def within(function: Callable[..., Any]) -> Callable[..., Any]:
    """The rule that shows its handler the calls that `function` makes."""
    return lambda handler, op, *args: handler.within(function, *args)


def first_of(*candidates: Callable[..., Any] | None) -> Callable[..., Any]:
    """The rule that tries each of these until one does not decline."""
    *earlier, last = [each for each in candidates if each is not None]

    def rule(*args: Any) -> Any:
        for candidate in earlier:
            if (result := candidate(*args)) is not NotImplemented:
                return result
        return last(*args)

    return rule if earlier else last

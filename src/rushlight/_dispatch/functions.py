"""What transforms need to stand between a custom `Function` and the graph."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def not_defined(*args: Any) -> Any:
    """A Function defines this to work under the transform of the same name."""
    raise NotImplementedError("this Function has no such rule")


def derive(function: Any, generates_vmap_rule: bool, **methods: Callable[..., Any]) -> Any:
    """A Function that is `function` but for these static methods, with nodes of the same name."""
    namespace: dict[str, Any] = {name: staticmethod(each) for name, each in methods.items()}
    namespace |= {
        "vjp": vars(_root_of(function))["vjp"],
        "vmap": staticmethod(not_defined),
        "generate_vmap_rule": generates_vmap_rule,
        "__module__": function.__module__,
    }
    return type(function)(function.__name__, (function,), namespace)


def _root_of(function: Any) -> Any:
    return [base for base in function.__mro__ if "vjp" in vars(base)][-1]


def backward_of(function: Any) -> Callable[..., Any]:
    """Its `backward`, under either name."""
    return function.backward if function.vjp is _root_of(function).vjp else function.vjp


def as_tuple(values: Any) -> tuple[Any, ...]:
    return values if isinstance(values, tuple) else (values,)


def shaped_like(original: Any, items: list[Any]) -> Any:
    """`items` in the form of what `as_tuple` was given."""
    if not isinstance(original, tuple):
        return items[0]
    return getattr(type(original), "_make", type(original))(items)


class Context:
    """A `ctx` with some attributes of its own. All others are those of the one that it is over."""

    def __init__(self, context: Any, **own: Any) -> None:
        vars(self).update(own, _context=context)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._context, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._context, name)

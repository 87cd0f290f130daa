"""Compilation, which leaves its argument to run eagerly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, overload

__all__ = [
    "allow_in_graph", "assume_constant_result", "compile", "cudagraph_mark_step_begin", "disable",
    "is_compiling", "is_dynamo_compiling", "is_exporting", "list_backends", "reset",
]  # fmt: skip

_Same = TypeVar("_Same")
_Model = TypeVar("_Model", bound=Callable[..., Any])


def allow_in_graph(fn: _Same) -> _Same:
    """`fn` itself: nothing is traced."""
    return fn


assume_constant_result = allow_in_graph


@overload
def compile(model: _Model, **options: Any) -> _Model: ...
@overload
def compile(model: None = None, **options: Any) -> Callable[[_Model], _Model]: ...
def compile(  # type: ignore[misc]
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | Callable[..., Any] = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
    disable: bool = False,
) -> Any:
    """`model` itself, or a decorator that gives it. The options tune only compiled code."""
    if callable(backend) and not disable:
        raise NotImplementedError("compile: Rushlight captures no graph to give to a backend")
    if model is not None and not callable(model):
        raise TypeError(f"compile: expected a function or a module, not {type(model).__name__}")
    return allow_in_graph if model is None else model


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """`fn` itself, or a decorator that gives it: it would not have been compiled anyway."""
    return allow_in_graph if fn is None else fn


def is_compiling() -> bool:
    """False: everything runs eagerly."""
    return False


is_dynamo_compiling = is_exporting = is_compiling


def list_backends() -> list[str]:
    """The compilers that are present: none."""
    return []


def reset() -> None:
    """Drop the state of compiled code, of which there is none."""


cudagraph_mark_step_begin = reset

"""Context managers as decorators."""

from __future__ import annotations

import functools
from collections.abc import Callable, Generator
from types import FunctionType
from typing import Any

_IS_GENERATOR = 0x20  # inspect.CO_GENERATOR


def _makes_generator(function: Callable[..., Any]) -> bool:
    if type(function) is FunctionType:
        return bool(function.__code__.co_flags & _IS_GENERATOR)
    import inspect

    return inspect.isgeneratorfunction(function)


def _resume_inside(context: Callable[[], Any], body: Generator[Any, Any, Any]) -> Any:
    """Delegate to `body`, inside the context only while it runs and not while it is suspended."""
    resume: Callable[[Any], Any] = body.send
    message: Any = None
    while True:
        try:
            with context():
                produced = resume(message)
        except StopIteration as stop:
            return stop.value
        try:
            resume, message = body.send, (yield produced)
        except GeneratorExit:
            with context():
                body.close()
            raise
        except BaseException as error:
            resume, message = body.throw, error


def context_decorator(ctx: Any, func: Callable[..., Any]) -> Callable[..., Any]:
    """`func`, run inside the context manager `ctx`, or inside a new `ctx()` each time."""
    if not callable(func):
        raise TypeError(f"only a function can be decorated, not {type(func).__name__}")
    context = ctx if callable(ctx) else lambda: ctx

    def call(*args: Any, **kwargs: Any) -> Any:
        with context():
            return func(*args, **kwargs)

    def generate(*args: Any, **kwargs: Any) -> Any:
        return (yield from _resume_inside(context, func(*args, **kwargs)))

    return functools.wraps(func)(generate if _makes_generator(func) else call)


class _DecoratorContextManager:
    """The base of a context manager that also decorates functions and generators."""

    def __call__(self, orig_func: Callable[..., Any]) -> Callable[..., Any]:
        return context_decorator(self.clone, orig_func)

    def clone(self) -> Any:
        """A new context like this one."""
        return type(self)()

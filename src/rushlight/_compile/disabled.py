"""What `compiler.disable` has been given. Libraries call it on import, so this loads nothing."""

from __future__ import annotations

import functools
import types
import weakref
from collections.abc import Callable
from typing import Any

# A call that runs any of this code is not recorded.
DISABLED: weakref.WeakSet[types.CodeType] = weakref.WeakSet()


def innermost(function: Any) -> Any:
    """As `inspect.unwrap`, whose module takes longer to load than a recording does to make."""
    inner = getattr(function, "__wrapped__", None)
    return function if inner is None else innermost(inner)


def _wrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    def disabled(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    DISABLED.add(disabled.__code__)
    return functools.update_wrapper(disabled, function, updated=())


def disable(target: Any) -> Any:
    """`target` itself, or a wrapper if it is an object with no code of its own to mark."""
    if isinstance(target, type):
        for name in ("__init__", "__call__", "forward"):
            if isinstance(method := vars(target).get(name), types.FunctionType):
                disable(method)
    elif isinstance(target, staticmethod | classmethod):
        disable(target.__func__)
    elif isinstance(target, types.FunctionType):
        # A decorator's wrapper shares its code with all that it wraps.
        DISABLED.add(getattr(innermost(target), "__code__", target.__code__))
    elif hasattr(target, "_call_impl"):
        target._compiled_call_impl = _wrapped(target._call_impl)
    elif not isinstance(target, types.BuiltinFunctionType):
        return _wrapped(target)
    return target

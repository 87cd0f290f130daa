"""The temporary changes through which a trace sees calls of modules and of leaf functions."""

from __future__ import annotations

import builtins
import functools
import threading
from collections.abc import Callable, Container
from contextlib import ExitStack
from typing import Any, Self

from .. import _C
from ..nn import Module
from ._source import LEAVES
from .proxy import _tracer_among

_ABSENT = object()
# Patches are undone in reverse, so two threads' must not interleave.
_lock = threading.RLock()
# The names that `wrap` was given, with the globals of their files, by the identity of those.
wrapped_names: dict[tuple[int, str], dict[str, Any]] = {}


def as_leaf(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, but a call with a proxy among its arguments is recorded and not run."""

    @functools.wraps(function, updated=())
    def leaf(*args: Any, **kwargs: Any) -> Any:
        if (tracer := _tracer_among(args, kwargs)) is None:
            return function(*args, **kwargs)
        result = tracer.create_proxy("call_function", function, args, kwargs)
        result.node.meta["is_wrapped"] = True
        return result

    vars(leaf)["_is_fx_leaf"] = True
    return leaf


def _restore_fast_slots(cls: type) -> None:
    _C._tune_module_class(cls)
    subclasses: list[type] = type.__subclasses__(cls)
    for subclass in subclasses:
        _restore_fast_slots(subclass)


class Patcher(ExitStack):
    """A context that undoes its patches."""

    def __enter__(self) -> Self:
        self._visited: dict[int, dict[str, Any]] = {}
        self.enter_context(_lock)
        # Assigning `__call__` or `__getattr__` gives every subclass Python's slow slots.
        self.callback(_restore_fast_slots, Module)
        return self

    def patch_method(
        self, cls: type, name: str, new_fn: Callable[..., Any], deduplicate: bool = True
    ) -> None:
        """Replace a method for this thread. With `deduplicate`, an earlier patch stands."""
        thread, original, own = threading.get_ident(), getattr(cls, name), vars(cls).get(name)
        if deduplicate and hasattr(original, "_is_fx_patch"):
            return

        def method(*args: Any, **kwargs: Any) -> Any:
            return (new_fn if threading.get_ident() == thread else original)(*args, **kwargs)

        vars(method)["_is_fx_patch"] = True
        setattr(cls, name, method)
        if own is None:
            self.callback(delattr, cls, name)
        else:
            self.callback(setattr, cls, name, own)

    def make_leaf(self, scope: dict[str, Any], name: str) -> None:
        """Record the calls of what `name` means in `scope`, which may be a builtin."""
        own = scope.get(name, _ABSENT)
        function: Any = getattr(builtins, name, None) if own is _ABSENT else own
        if not callable(function) or hasattr(function, "_is_fx_leaf"):
            return
        scope[name] = as_leaf(function)
        if own is _ABSENT:
            self.callback(scope.pop, name, None)
        else:
            self.callback(scope.__setitem__, name, own)

    def visit_once(self, scope: dict[str, Any]) -> bool:
        """Whether this is the first time that `scope` is asked about."""
        is_new = id(scope) not in self._visited
        self._visited[id(scope)] = scope
        return is_new


def patch_wrapped_functions(patcher: Patcher) -> None:
    """Make leaves of the functions that `wrap` was given."""
    for (_, name), scope in list(wrapped_names.items()):
        patcher.make_leaf(scope, name)


def patch_scope(patcher: Patcher, scope: dict[str, Any], function_ids: Container[int]) -> None:
    """Make leaves of these functions, under whichever public names `scope` has for them."""
    if patcher.visit_once(scope):
        chosen = [name for name, value in scope.items() if id(value) in function_ids]
        for name in (*scope.get(LEAVES, ()), *(name for name in chosen if name[0] != "_")):
            patcher.make_leaf(scope, name)

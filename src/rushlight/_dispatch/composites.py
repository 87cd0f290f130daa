"""A call of an operation written in Python that has special keywords, or that a handler watches."""

from __future__ import annotations

from functools import partial

from .. import _C
from .out_argument import call_with_out

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


def call_composite(composite: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    run: Callable[..., Any] = partial(_run, composite)
    for handler in _C._handlers():
        if handle := getattr(handler, "handle_composite", None):
            run = partial(handle, composite, run)
    return run(args, kwargs)


def _run(composite: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    function = composite.__wrapped__
    code = function.__code__
    own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    kwargs = {
        key if key in own else _NUMPY_KEYWORDS.get(key, key): value for key, value in kwargs.items()
    }
    if "out" in own or "out" not in kwargs:
        return function(*args, **kwargs)
    if not composite.takes_out:
        raise TypeError(f"{composite.__name__}() got an unexpected keyword argument 'out'")
    if (out := kwargs.pop("out")) is None:
        return function(*args, **kwargs)
    return call_with_out(composite, function, args, kwargs, out)

"""Ways to give a result a history that is not that of the code which computed it."""

from __future__ import annotations

import functools
from _thread import get_ident
from collections.abc import Callable, Iterable
from typing import Any

from .. import _C
from .._C import Tensor
from .._dispatch.primitives import map_tensors
from ..autograd.function import Function, FunctionMeta
from .overloads import OpOverload, interceptors
from .schema import Kwargs

Args = tuple[Any, ...]


@functools.cache
def function_named(name: str, forward: Any, backward: Any) -> Any:
    """A Function whose nodes are called as PyTorch's are for the operator of this name."""
    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = FunctionMeta(name.title().replace("_", ""), (Function,), members)
    function._backward_cls.__name__ += "0"
    return function


def with_tensors(value: Any, tensors: Iterable[Tensor]) -> Any:
    """`value` with these in place of its own, in order."""
    supply = iter(tensors)
    return map_tensors(lambda _: next(supply), value)


def _is_same(first: Any, second: Any, may_differ: Callable[[Tensor], bool]) -> bool:
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        pairs = zip(first, second, strict=False)
        return len(first) == len(second) and all(_is_same(*pair, may_differ) for pair in pairs)
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return first is second or (may_differ(first) and not second.requires_grad)
    return not isinstance(first, Tensor) and not isinstance(second, Tensor) and first == second


def record_same_call(
    func: OpOverload,
    args: Args,
    kwargs: Kwargs,
    run: Callable[[], Any],
    may_differ: Callable[[Tensor], bool] = lambda tensor: False,
) -> tuple[Any, Any]:
    """`run()`, in which autograd records only the first call that passes this one on.

    Also gives the result of that call, or None if there was none.
    """
    made: list[Any] = []
    thread, bind = get_ident(), func._schema.bind
    outer = interceptors.get(thread)

    def intercept(called: OpOverload, own_args: Args, own_kwargs: Kwargs) -> Any:
        is_first = called is func and not made
        if not (is_first and _is_same(bind(args, kwargs), bind(own_args, own_kwargs), may_differ)):
            return called.run(own_args, own_kwargs)
        made.append(None)
        with _C.enable_grad():
            made[0] = func.run(own_args, own_kwargs)
        return made[0]

    interceptors[thread] = intercept
    try:
        with _C.no_grad():
            return run(), made[0] if made else None
    finally:
        del interceptors[thread]
        if outer:
            interceptors[thread] = outer

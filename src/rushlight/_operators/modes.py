"""The handler of a `TorchDispatchMode`.

In PyTorch a mode is beneath autograd: whatever it computes, the result has the derivative of the
operator that it was shown. Here the gate is above autograd, so the handler arranges the same.
"""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import _C
from .._C import Tensor
from .._dispatch.handlers import Handler
from .._dispatch.primitives import map_tensors, tensors_in
from ..autograd.function import Function
from . import translation
from .derivatives import PRODUCTS, record_by_formulas
from .overloads import OpOverload, interceptors
from .schema import Kwargs

Args = tuple[Any, ...]


class _Substitute(Function):
    """Other values in place of a result's, with its history."""

    @staticmethod
    def forward(ctx: Any, result: Tensor, values: Tensor) -> Tensor:
        return values.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return grad, None


def _is_same(first: Any, second: Any) -> bool:
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_is_same, first, second))
    has_tensor = isinstance(first, Tensor) or isinstance(second, Tensor)
    return first is second or (not has_tensor and first == second)


def _record_around(func: OpOverload, args: Args, kwargs: Kwargs, run: Callable[[], Any]) -> Any:
    """`run()`, in which only the call that the mode was shown is recorded."""
    made, thread = [], get_ident()
    outer = interceptors.get(thread)

    def intercept(called: OpOverload, own_args: Args, own_kwargs: Kwargs) -> Any:
        bind = func._schema.bind
        if (
            made
            or called is not func
            or not _is_same(bind(args, kwargs), bind(own_args, own_kwargs))
        ):
            return called.run(own_args, own_kwargs)
        made.append(None)
        with _C.enable_grad():
            made[0] = func.run(args, kwargs)
        return made[0]

    interceptors[thread] = intercept
    try:
        with _C.no_grad():
            result = run()
    finally:
        _ = interceptors.pop(thread) if outer is None else interceptors.update({thread: outer})
    if made and result is made[0]:
        return result
    if not made or made[0] is None:
        handlers, compute = _C._handlers(), partial(func.run, args, kwargs)
        made[:] = [handlers[0].beneath(compute) if handlers else compute()]
    recorded = tensors_in(made[0])

    def substitute(values: Tensor) -> Tensor:
        own = next(recorded, values)
        return values if own is values or not own.requires_grad else _Substitute.apply(own, values)

    return map_tensors(substitute, result)


class ModeHandler(Handler):
    rule_for = staticmethod(translation.rule_for)

    def __init__(self, mode: Any) -> None:
        super().__init__()
        self.mode = mode

    def show(self, func: OpOverload, args: Args, kwargs: Kwargs) -> Any:
        types: tuple[type, ...] = ()
        records = False
        for value in args if not func._has_lists else tensors_in(args):
            if isinstance(value, Tensor):
                records |= value.requires_grad
                if (
                    type(value) is not Tensor
                    and translation.dispatches(value)
                    and type(value) not in types
                ):
                    types += (type(value),)
        if not (records and _C.is_grad_enabled()) or func.is_view or func._schema.is_mutable:
            return self.mode.__torch_dispatch__(func, types, args, kwargs)
        run = partial(self.mode.__torch_dispatch__, func, types, args, kwargs)
        # These have a backward that the mode can see.
        if func.namespace == "aten" and func.__name__ in PRODUCTS:
            return record_by_formulas(PRODUCTS[func.__name__], func, args, kwargs, run)
        return _record_around(func, args, kwargs, run)

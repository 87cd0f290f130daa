"""The handler of a `TorchDispatchMode`.

In PyTorch a mode is beneath autograd: whatever it computes, the result has the derivative of the
operator that it was shown. Here the gate is above autograd, so the handler arranges the same.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .. import _C
from .._C import Tensor
from .._dispatch.handlers import Handler
from .._dispatch.primitives import map_tensors, tensors_in
from .._dispatch.torch_dispatch import guards
from ..autograd.function import Function
from . import translation
from .custom import REGISTERED
from .derivatives import PRODUCTS, record_by_formulas
from .overloads import OpOverload
from .recording import record_same_call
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


def _record_around(func: OpOverload, args: Args, kwargs: Kwargs, run: Callable[[], Any]) -> Any:
    result, made = record_same_call(func, args, kwargs, run)
    if result is made:
        return result
    if made is None:
        handlers, compute = _C._handlers(), partial(func.run, args, kwargs)
        made = handlers[0].beneath(compute) if handlers else compute()
    recorded = tensors_in(made)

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
        if guards.without_dispatch:
            return func.run(args, kwargs)
        records = has_subclass = False
        for value in tensors_in(args) if func._has_lists else args:
            if isinstance(value, Tensor):
                records |= value.requires_grad
                has_subclass |= type(value) is not Tensor
        types = (
            (*map(type, translation.dispatchers_among(tensors_in(args))),) if has_subclass else ()
        )
        handle = self.mode.__torch_dispatch__
        if REGISTERED and (rule := REGISTERED.get(func._name, {}).get(type(self.mode))):
            handle = partial(rule, self.mode)
        if not (records and _C.is_grad_enabled()) or func.is_view or func._schema.is_mutable:
            return handle(func, types, args, kwargs)
        run = partial(handle, func, types, args, kwargs)
        # These have a backward that the mode can see.
        if (
            func.namespace == "aten"
            and func.__name__ in PRODUCTS
            and not translation.has_sparse(args)
        ):
            return record_by_formulas(PRODUCTS[func.__name__], func, args, kwargs, run)
        return _record_around(func, args, kwargs, run)

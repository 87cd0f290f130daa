"""Gives calls to the `__torch_dispatch__` of their arguments, and their results a history.

In PyTorch that method is beneath autograd: the subclass computes values, and is later shown the
operators of the derivative. `derivatives.py` has those for common operators. For any other, the
arguments are copied into plain tensors, through the subclass's own `copy_`, and differentiated.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import rushlight as torch

from .. import _C
from .._C import Tensor, _Primitive
from .._dispatch.handlers import Rules
from .._dispatch.primitives import map_tensors, tensors_in
from .._dispatch.torch_dispatch import TAGS, Subclassed, dispatches, guards
from ..utils.weak import WeakIdKeyDictionary
from . import translation
from .custom import REGISTERED, CustomOverload
from .derivatives import FORMULAS, record_by_formulas
from .overloads import OpOverload
from .recording import function_named, record_same_call, with_tensors
from .schema import Kwargs

Args = tuple[Any, ...]

_RULES = Rules(translation.rule_for)
# For a view that autograd does not know to be one: its base, and the history which that then had.
_views: Any = WeakIdKeyDictionary()


def _state_of(tensor: Tensor) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its attributes, and its slots."""
    state: Any = object.__getstate__(tensor)
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    return attributes or {}, slots or {}


def _copy_state(source: Tensor, target: Tensor) -> None:
    attributes, slots = _state_of(source)
    vars(target).update(attributes)
    for name, value in slots.items():
        object.__setattr__(target, name, value)


def alias_of_subclass(tensor: Tensor) -> Tensor:
    """The same instance again, with no history. Autograd keeps outputs so."""
    if tensor._payload is None:
        twin = _C._alias_of_class(type(tensor), tensor)
    else:
        with _C.DisableTorchFunction():
            geometry = tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype
        twin = _C._make_wrapper(type(tensor), *geometry, Subclassed, tensor.is_meta)
        _C._share_storage(twin, tensor)
    _copy_state(tensor, twin)
    return twin


def plain_copy(tensor: Tensor) -> Tensor:
    """The values of any tensor, in a plain one."""
    if not dispatches(tensor):
        return tensor.clone()
    # A `copy_` that writes nothing must not leave numbers that look like an answer.
    unset = math.nan if tensor.is_floating_point() or tensor.is_complex() else 0
    return torch.full(tensor.shape, unset, dtype=tensor.dtype, device=tensor.device).copy_(tensor)


def _ask(func: OpOverload, asked: list[Tensor], args: Args, kwargs: Kwargs) -> Any:
    types, rules = tuple(map(type, asked)), REGISTERED.get(func.name(), {})
    for tensor in asked:
        rule = rules.get(type(tensor))
        handle = partial(rule, type(tensor)) if rule else tensor.__torch_dispatch__
        with _C.no_grad():
            result = handle(func, types, args, kwargs)
        if result is not NotImplemented:
            return result
    raise TypeError(f"Multiple dispatch failed for '{func}': each of {list(types)} declined it")


def _compute(func: OpOverload, args: Args, kwargs: Kwargs) -> Any:
    tensors = [*tensors_in((args, kwargs))]
    asked = translation.dispatchers_among(tensors)
    written = func.written(func._schema.bind(args, kwargs)) if func._schema.is_mutable else []
    result = _ask(func, asked, args, kwargs)
    for tensor in written:
        _C._increment_version(tensor)
    returns = func._schema.returns
    if written and len(returns) == 1 and returns[0].is_write:
        return written[0]

    def own(tensor: Tensor) -> Tensor:
        is_given = any(tensor is each for each in tensors)
        if dispatches(tensor) and (tensor.requires_grad or is_given) and not written:
            tensor = alias_of_subclass(tensor)
        # A view and its base count their writes together.
        if func.is_view and tensor._payload is tensors[0]._payload is Subclassed:
            _C._share_storage(tensor, tensors[0])
        return tensor

    return map_tensors(own, result)


def _forward(ctx: Any, call: Any, *tensors: Tensor) -> Any:
    ctx.func, arguments, run, results = call
    ctx.arguments = map_tensors(lambda tensor: _NOTHING, arguments)
    writes = ctx.func._schema.is_mutable
    ctx.save_for_backward(*(x.clone() if writes and x is tensors[0] else x for x in tensors))
    results.append(run())
    if writes:
        ctx.mark_dirty(tensors[0])
        return tensors[:1]
    return tuple(tensors_in(results[0]))


_NOTHING = _C._make_wrapper(Tensor, (), (), 0, torch.bool, None, True)


def _backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
    if TAGS["nondeterministic_seeded"] in ctx.func.tags:
        raise NotImplementedError(f"{ctx.func} draws numbers, and has no derivative for a subclass")
    tensors, needs, is_recording = ctx.saved_tensors, ctx.needs_input_grad[1:], _C.is_grad_enabled()
    seeds = [plain_copy(grad) if dispatches(grad) else grad for grad in grads]
    copies = [*map(plain_copy, tensors)]
    with _C.enable_grad():
        wanted = [each.requires_grad_() for each, need in zip(copies, needs, strict=True) if need]
        writes = ctx.func._schema.is_mutable
        given = [copies[0].clone() if writes else copies[0], *copies[1:]]
        result = ctx.func.run(*with_tensors(ctx.arguments, given))
    outputs = given[:1] if writes else tensors_in(result)
    pairs = [pair for pair in zip(outputs, seeds, strict=True) if pair[0].requires_grad]
    if not pairs:
        return (None,) * (1 + len(tensors))
    ends, weights = zip(*pairs, strict=True)
    found = iter(
        torch.autograd.grad(ends, wanted, weights, create_graph=is_recording, allow_unused=True)
    )

    def in_class_of(tensor: Tensor, grad: Tensor | None) -> Tensor | None:
        return (
            torch.empty_like(tensor).copy_(grad)
            if grad is not None and dispatches(tensor)
            else grad
        )

    return None, *(
        in_class_of(x, next(found)) if need else None
        for x, need in zip(tensors, needs, strict=True)
    )


def _record(func: OpOverload, args: Args, kwargs: Kwargs, run: Callable[[], Any]) -> Any:
    schema, tensors = func._schema, [*tensors_in((args, kwargs))]
    if isinstance(func, CustomOverload):
        return func.record(schema.bind(args, kwargs), run)
    if any(each.is_write for each in schema.arguments[1:]):
        raise RuntimeError(f"{func}: functions with out= don't support automatic differentiation")
    functional = f"{func._opname.removesuffix('_')}.{func._overloadname}"
    if func.namespace == "aten" and functional in FORMULAS:
        return record_by_formulas(FORMULAS[functional], func, args, kwargs, run)
    if not (
        schema.is_mutable or func.is_view or any(dispatches(x) and x.requires_grad for x in tensors)
    ):
        # Often the subclass is only an index, and passes the call on with that unwrapped.
        result, recorded = record_same_call(func, args, kwargs, run, may_differ=dispatches)
        is_passed_on = recorded is not None and all(
            map(lambda ours, theirs: ours is theirs, tensors_in(result), tensors_in(recorded))
        )
        if is_passed_on:
            return result
        run = partial(map_tensors, lambda x: x.detach() if x.requires_grad else x, result)
    results: list[Any] = []
    function = function_named(func._opname, _forward, _backward)
    followed = function.apply((func, (args, kwargs), run, results), *tensors)
    return results.pop() if schema.is_mutable else with_tensors(results.pop(), followed)


def _check_views(func: OpOverload, tensors: list[Tensor], records: bool) -> None:
    """Autograd cannot carry a write between a subclass's view and its base."""
    for tensor in tensors:
        base, history = _views.get(tensor, (None, None))
        is_written = func._schema.is_mutable and tensor is tensors[0]
        if base is not None and (base.grad_fn is not history or (is_written and records)):
            raise NotImplementedError(
                f"{func}: autograd cannot follow a write to a view of a {type(base).__name__}, "
                "or to the base of one that is used again. Write to a clone"
            )


def _has_derivative(func: OpOverload) -> bool:
    name = func._opname
    is_factory = name.endswith("_like") or name.startswith("new_")
    return func.namespace != "aten" or not (
        is_factory or name in ("detach", "bernoulli", "poisson")
    )


class _Viewer:
    @staticmethod
    def within(function: Callable[..., Any], *args: Any) -> Any:
        return function(*args)

    @staticmethod
    def show(func: OpOverload, args: Args, kwargs: Kwargs) -> Any:
        tensors, run = [*tensors_in((args, kwargs))], partial(_compute, func, args, kwargs)
        if not any(map(dispatches, tensors)):
            return func.run(args, kwargs)
        if not (_C.is_grad_enabled() and _has_derivative(func)):
            return run()
        records = any(tensor.requires_grad for tensor in tensors)
        _check_views(func, tensors, records)
        result = _record(func, args, kwargs, run) if records else run()
        if func.is_view and (tensors[0].is_floating_point() or tensors[0].is_complex()):
            base = _views.get(tensors[0], tensors)[0]
            _views.update((view, (base, base.grad_fn)) for view in tensors_in(result))
        return result


def _seeded(outputs: Any, seeds: Any) -> Any:
    """A backward pass starts from ones of the output's own class."""
    if isinstance(outputs, list | tuple):
        given = [None] * len(outputs) if seeds is None else seeds
        fits = isinstance(given, list | tuple) and len(given) == len(outputs)
        return tuple(map(_seeded, outputs, given)) if fits else seeds
    is_due = seeds is None and isinstance(outputs, Tensor) and dispatches(outputs)
    is_due = is_due and outputs.numel() == 1 and outputs.is_floating_point()
    return torch.ones_like(outputs) if is_due else seeds


def _set_data(op: _Primitive, tensor: Tensor, value: Any) -> None:
    if type(value) is not type(tensor) and (tensor._payload or getattr(value, "_payload", None)):
        raise RuntimeError(f"set_data: incompatible tensor type for a {type(tensor).__name__}")
    op.run(tensor, value)
    if type(value) is type(tensor):
        _copy_state(value, tensor)


def _call_unshown(op: _Primitive, *args: Any) -> Any:
    """For autograd's controls, and what reads or changes memory."""
    if op.identifier == "get_data":
        return args[0].detach()
    if op.identifier == "set_data":
        return _set_data(op, *args)
    # NumPy's results and their derivatives are computed from copies.
    is_copied = op.identifier in ("tolist", "with_formula") or (op.name == "numpy" and args[1])
    if is_copied and not guards.without_dispatch and any(x._payload for x in tensors_in(args)):
        return op(*map_tensors(lambda x: plain_copy(x) if dispatches(x) else x, args))
    place = op.positions.get("gradient") or op.positions.get("grad_outputs")
    if place and not guards.without_dispatch:
        return op.run(*args[:place], _seeded(args[0], args[place]), *args[place + 1 :])
    needs_memory = op.kind != "Graph" and op.identifier != "data_address"
    if needs_memory and (wrappers := [x for x in tensors_in(args) if x._payload is not None]):
        raise RuntimeError(
            f"{op.name} is not supported for tensor subclasses without memory, such as "
            f"{type(wrappers[0]).__name__}"
        )
    return op.run(*args)


def call_on_subclasses(op: _Primitive, *args: Any) -> Any:
    rule = None if guards.without_dispatch else _RULES[op]
    return rule(_Viewer, op, *args) if rule else _call_unshown(op, *args)

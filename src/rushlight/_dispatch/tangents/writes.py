"""Operations that write to an argument, or that view it in a way that depends on its strides."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor, _Primitive
from ..primitives import map_tensors, tensors_in
from .table import Table, is_inexact, rule, tangent_of_view

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def refuse_out(level: Table, op: _Primitive, *args: Any) -> Any:
    if args[op.positions["out"]] is None:
        return NotImplemented
    raise NotImplementedError(f"forward AD: {op.name} cannot take out=. Use what it returns")


rule("deliver_to_out")(refuse_out)


def _writable(tangent: Tensor, sources: Any) -> Tensor:
    """A copy that is a sample of every `vmap` that one of `sources` is."""
    copy = tangent.clone()
    for source in tensors_in(sources):
        if isinstance(source._payload, Tensor):
            copy = copy + source.new_zeros((), dtype=copy.dtype)
    return copy


def write_linearly(level: Table, op: _Primitive, target: Tensor, *rest: Any) -> Any:
    """The tangent takes the same write, with tangents for the values."""
    if not is_inexact(target):
        return op(target, *rest)
    values = list(rest)
    for name in op.linear:
        if place := op.positions[name]:
            given = rest[place - 1]
            values[place - 1] = level.tangent_or_zeros(given) if isinstance(given, Tensor) else 0
    tangent = _writable(level.tangent_or_zeros(target), values)
    result = op(target, *rest)
    op(tangent, *values)
    level.store(target, tangent)
    return result


@rule("deliver_to_input")
def _deliver(level: Table, op: _Primitive, result: Tensor, target: Tensor, name: str) -> Any:
    tangent = level.tangent_of(result)
    op(result, target, name)
    if is_inexact(target):
        level.store(target, None if tangent is None else tangent.to(target.dtype))
    return target


def write_result(level: Table, op: _Primitive, target: Tensor, *rest: Any) -> Any:
    """The operation's form that returns a new tensor, and then a copy."""

    def write() -> Tensor:
        # What the tangent and the graph keep of the old values must outlive the write.
        old = map_tensors(
            lambda x: x.clone() if _C._shares_storage(x, target) else x, (target, *rest)
        )
        result = _C._primitive(op.functional or op.identifier[:-1])(*old)
        return _C._deliver_in_place(result, target, op.name)

    return level.within(write)


rule("scatter_ scatter_value_ addbmm_ dropout_")(write_result)


def overwrite(level: Table, op: _Primitive, target: Tensor, *rest: Any) -> Any:
    """New values that have no derivative."""
    result = op(target, *rest)
    if is_inexact(target):
        level.store(target, None)
    return result


@rule("transpose_ swapaxes_ t_ squeeze_ unsqueeze_ as_strided_")
def _change_geometry(level: Table, op: _Primitive, input: Tensor, *rest: Any) -> Tensor:
    view = level.within(_C._primitive(op.identifier[:-1]), input, *rest)
    tangent, root = level.tangent_of(view), level.root_of(input)
    op(input, *rest)
    return (
        level.set_own(input, tangent) if root is input else level.set_of_view(input, tangent, root)
    )


@rule("resize_ resize_as_ set_to")
def _repoint(level: Table, op: _Primitive, input: Tensor, *rest: Any) -> Any:
    if level.tangent_of(input) is not None:
        raise RuntimeError(f"forward AD: {op.name} is not possible on a tensor with a tangent")
    return op(input, *rest)


@rule("as_strided view_as_complex")
def _view_memory(level: Table, op: _Primitive, input: Tensor, *rest: Any) -> Tensor:
    view, root = op(input, *rest), level.root_of(input)
    whole = level.tangent_of(root)
    tangent = None if whole is None else tangent_of_view(level, view, root, whole)
    return level.set_of_view(view, tangent, root)


@rule("view_of_class")
def _as_subclass(level: Table, op: _Primitive, cls: type, data: Tensor) -> Tensor:
    return level.set_of_view(op(cls, data), level.tangent_of(data), level.root_of(data))


@rule("detach_")
def _detach(level: Table, op: _Primitive, input: Tensor) -> Tensor:
    return level.set_own(op(input), None)

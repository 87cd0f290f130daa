"""Running a function with each write replaced by an operation that returns a new tensor."""

from __future__ import annotations

import weakref

from .. import _C
from .._C import Tensor, _Primitive
from .handlers import TRANSFORM, Handler, within
from .primitives import map_tensors, tensors_in, written_by
from .windows import Window, check_views_known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _shaped(value: Any, like: Tensor) -> Tensor:
    value = _C.as_tensor(value, like.dtype, like.device)
    return value.reshape(value.shape[max(value.ndim - like.ndim, 0) :]).expand(like.shape).clone()


def _with_item(input: Tensor, key: Any, value: Any) -> Tensor:
    positions = _C.arange(input.numel()).view(input.shape)[key]
    values = _shaped(value, input.new_empty(positions.shape))
    return input.flatten().index_put((positions.flatten(),), values.flatten()).view(input.shape)


_RETURNING: dict[str, Callable[..., Tensor]] = {
    "copy_": lambda input, source, non_blocking: _shaped(source, input),
    "fill_": lambda input, value: _shaped(value, input),
    "zero_": _C.zeros_like,
    "set_item": _with_item,
}


def _new_values(op: _Primitive, args: tuple[Any, ...]) -> Any:
    if not op.mutates:
        return op(*args[:-1])
    if op.identifier in _RETURNING:
        return _RETURNING[op.identifier](*args)
    if op.kind == "Random" or hasattr(op, "function"):
        # There is no other form, so it fills a tensor that nothing else has seen.
        op(fresh := args[0].clone(), *args[1:])
        return fresh
    return _C._primitive(op.functional or op.identifier[:-1])(args[0].clone(), *args[1:])


def _write(handler: Functionalization, op: _Primitive, *args: Any) -> Any:
    if op.identifier in ("deliver_to_input", "deliver_to_out"):
        targets, results = list(tensors_in(args[1])), handler.current(args[0])
    elif targets := written_by(op, args):
        results = _new_values(op, handler.current(args))
    else:
        return _read(handler, op, *args)
    for target, result in zip(targets, tensors_in(results), strict=True):
        if not op.mutates and target.shape != result.shape:
            target.resize_(result.shape)
        if target.shape != result.shape or not _C.can_cast(result.dtype, target.dtype):
            raise RuntimeError(
                f"{op.name}: a result of {result.dtype} {list(result.shape)} does not fit a "
                f"tensor of {target.dtype} {list(target.shape)}"
            )
        handler.replace(target, result.to(target.dtype))
    if op.identifier == "set_item":
        return None
    return type(results)(targets) if isinstance(results, tuple) else targets[0]


def _read(handler: Functionalization, op: _Primitive, *args: Any) -> Any:
    values = handler.current(args)
    result = op(*values)
    if not isinstance(args[0], Tensor):
        return result
    if not any(_C._shares_storage(part, values[0]) for part in tensors_in(result)):
        return result
    # A view is of the tensor itself, so that it follows later writes.
    views = result if values[0] is args[0] else op(args[0], *values[1:])
    if not all(_C._shares_storage(part, args[0]) for part in tensors_in(views)):
        return map_tensors(_C.clone, result)
    return views


class Functionalization(Handler):
    """The tensors that the function holds keep their old values, and this has the new ones."""

    rank = TRANSFORM

    def __init__(self, copies_views: bool) -> None:
        super().__init__()
        self._copies_views = copies_views
        self._written: dict[int, tuple[weakref.ref[Tensor], Tensor]] = {}

    @staticmethod
    def rule_for(op: _Primitive) -> Callable[..., Any] | None:
        if op.kind == "Memory" and op.mutates:
            return None
        if op.kind == "Graph":
            return lambda handler, op, *args: op(*handler.current(args))
        if op.mutates and op.decomposition:
            return within(op.decomposition)
        return _write if op.mutates or "out" in op.positions or "deliver" in op.name else _read

    def _current(self, tensor: Tensor) -> Tensor:
        root = _C._root_of_view(tensor)
        if id(root) not in self._written:
            return tensor.clone() if self._copies_views and root is not tensor else tensor
        whole = self._written[id(root)][1]
        return whole if root is tensor else Window(root, tensor).read(whole)

    def current(self, values: Any) -> Any:
        """`values`, with what each tensor in them now stands for."""
        return map_tensors(self._current, values)

    def replace(self, target: Tensor, values: Tensor) -> None:
        check_views_known("functionalize", target)
        root, written = _C._root_of_view(target), self._written
        if root is not target:
            values = Window(root, target).written(self._current(root), values)
        key = id(root)
        written[key] = weakref.ref(root, lambda _: written.pop(key, None)), values

    def write_back(self) -> None:
        """Give the tensors that outlive the function their new values."""
        while self._written:
            reference, values = self._written.popitem()[1]
            if (root := reference()) is not None:
                root.copy_(values)

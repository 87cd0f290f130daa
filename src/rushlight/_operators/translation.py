"""Shows a call of a primitive to a viewer as the calls of operators that PyTorch would show.

A viewer is a dispatch mode's handler, or stands for the subclasses among the arguments. It has:

    show(func, args, kwargs)    gives it one call of an operator
    within(function, *args)     runs code whose operations it sees in turn
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

from .. import return_types
from .._C import Tensor, _Primitive
from .._core.constants import NAMED
from .._dispatch.primitives import tensors_in, written_by
from .._dispatch.torch_dispatch import dispatches
from . import lower_indexing, lower_layers, lower_products, lower_shaping
from .matching import Args, Match, match_in_aten, match_in_rushlight

Rule = Callable[..., Any]

# By identifier: a function of a primitive and its arguments but `out`, which makes its result of
# simpler operations, or returns NotImplemented.
_LOWERINGS: dict[str, Callable[..., Any]] = {
    identifier: lowering
    for module in (lower_indexing, lower_layers, lower_products, lower_shaping)
    for identifiers, lowering in module.LOWERINGS.items()
    for identifier in identifiers.split()
}
_RESHAPING_IN_PLACE = {
    "as_strided_", "resize_", "resize_as_", "squeeze_", "swapaxes_", "t_", "transpose_",
    "unsqueeze_",
}  # fmt: skip


def dispatchers_among(tensors: Iterable[Tensor]) -> list[Tensor]:
    """The first of each class with a `__torch_dispatch__`, and a subclass before its parent."""
    found: list[Tensor] = []
    for tensor in filter(dispatches, tensors):
        if type(tensor) not in map(type, found):
            parents = (place for place, each in enumerate(found) if isinstance(tensor, type(each)))
            found.insert(next(parents, len(found)), tensor)
    return found


def has_sparse(args: Args) -> bool:
    """A call with one is shown whole, since a sparse tensor cannot be viewed or expanded."""
    return any(tensor.layout is not NAMED["strided"] for tensor in tensors_in(args))


def is_shown(op: _Primitive) -> bool:
    """Autograd's controls and what exposes memory are no operators."""
    if op.kind in ("Graph", "Memory"):
        return op.identifier in _RESHAPING_IN_PLACE
    return op.identifier not in ("to_numpy", "tolist")


def _finisher(op: _Primitive) -> Callable[[Any], Any] | None:
    """What gives an operator's result the type that the primitive's has."""
    result = getattr(op, "result", "")
    if not result.startswith("tuple"):
        return None
    return tuple if "..." in result else getattr(return_types, op.name, tuple)


def _showing(op: _Primitive) -> Rule:
    matches: dict[Any, Match | None] = {}
    defaults, finish, is_ = op.defaults, _finisher(op), operator.is_
    may_write = op.mutates or "out" in op.positions
    decomposition = op.decomposition or getattr(op, "function", None)

    def choose(args: Args) -> Match | None:
        match = match_in_aten(op, args)
        if decomposition and (match is None or match.func.is_composite):
            return None
        return match or match_in_rushlight(op, args)

    def show(viewer: Any, op: _Primitive, *args: Any) -> Any:
        key = (*map(type, args), *map(is_, args, defaults))
        match = matches[key] if key in matches else matches.setdefault(key, choose(args))
        if match is None:
            return viewer.within(decomposition, *args)
        result = viewer.show(match.func, *match.arrange(args))
        # What was written to is the result, whatever the viewer made of it.
        if may_write and (op.mutates or args[-1] is not None) and match.func.namespace == "aten":
            written = written_by(op, args)
            result = written if finish else written[0]
        return finish(result) if finish and isinstance(result, list | tuple) else result

    return show


def _show_operator(viewer: Any, op: Any, *args: Any) -> Any:
    schema = op.operator._schema
    values = [each.normalized(value) for each, value in zip(schema.arguments, args, strict=True)]
    return viewer.show(op.operator, *schema.shortest(values))


def rule_for(op: _Primitive) -> Rule | None:
    """The function of a viewer, `op` and its arguments that shows such a call."""
    if hasattr(op, "operator"):
        return _show_operator
    if not is_shown(op):
        return None
    show, lowering = _showing(op), _LOWERINGS.get(op.identifier)
    out, flag = op.positions.get("out"), op.positions.get("requires_grad")

    def lower_or_show(viewer: Any, op: _Primitive, *args: Any) -> Any:
        if flag is not None and args[flag] is not None:
            result = lower_or_show(viewer, op, *args[:flag], None, *args[flag + 1 :])
            return result.requires_grad_() if args[flag] else result
        if lowering and (out is None or args[out] is None) and not has_sparse(args):
            result = viewer.within(lowering, op, *args[:out])
            if result is not NotImplemented:
                return result
        return show(viewer, op, *args)

    def with_tensor_first(viewer: Any, op: _Primitive, *args: Any) -> Any:
        return (show if isinstance(args[0], Tensor) else lower_or_show)(viewer, op, *args)

    # The commonest calls of all are spared the search for what does not apply to them.
    if lowering is lower_shaping.with_number_first:
        return with_tensor_first
    return lower_or_show if lowering or flag is not None else show

"""Random draws: refused, the same for every sample, or one draw for the whole batch."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor, _Primitive
from ..primitives import tensors_in
from .samples import Samples

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _reads_only_shape(op: _Primitive) -> bool:
    """Whether the draw is independent of the elements of its first argument."""
    return op.mutates or op.identifier.endswith("_like")


def _draw_once(level: Samples, op: _Primitive, first: Any, *rest: Any) -> Any:
    if level.holds_any(tensors_in(rest)) or not (_reads_only_shape(op) or "train" in op.positions):
        raise RuntimeError(
            f"vmap: {op.name} cannot make the same random draw from parameters that differ. "
            "Use randomness='different'"
        )
    drawn = op(_C.ones_like(level.example(first)), *rest)
    if "train" in op.positions:
        return level.within(first.mul_ if op.mutates else first.mul, drawn)
    return level.within(first.copy_, drawn) if op.mutates else drawn


def _draw_for_each(level: Samples, op: _Primitive, *args: Any) -> Any:
    size, tensors = level.batch_size, [x for x in args if isinstance(x, Tensor)]
    if op.mutates and not level.holds(args[0]):
        raise RuntimeError(
            f"vmap: {op.name} cannot write different random draws into a tensor that is not "
            "batched. Make the destination from a sample, as with x.new_empty(...)"
        )
    if "size" in op.positions:
        place = op.positions["size"]
        return level.wrap(op(*args[:place], (size, *args[place]), *args[place + 1 :]))
    if not tensors:
        return level.wrap(_C.stack([op(*args) for _ in range(max(size, 1))])[:size])
    ndim = max(x.ndim for x in tensors)
    values = [
        level.padded(level.wrap(level.spread(x)), ndim) if isinstance(x, Tensor) else x
        for x in args
    ]
    if op.name == "multinomial" and ndim != 1:
        rows = values[0].flatten(0, 1) if ndim == 2 else level.example(args[0])
        return level.wrap(op(rows, *values[1:]).unflatten(0, values[0].shape[:2]))
    result = op(*values)
    return args[0] if op.mutates else level.wrap(result)


def draw(level: Samples, op: _Primitive, *args: Any) -> Any:
    has_samples = level.holds_any(tensors_in(args))
    if "train" in op.positions and not (args[2] and args[1]):
        op(level.example(args[0]), *args[1:])
        return args[0]
    if level.randomness == "error":
        raise RuntimeError(
            f"vmap: called random operation {op.name} while in randomness error mode. Pass "
            "randomness='same' or 'different', or draw outside vmap"
        )
    has_out = "out" in op.positions and args[op.positions["out"]] is not None
    if has_out and (has_samples or level.randomness == "different"):
        raise RuntimeError(f"vmap: {op.name} cannot take out=. Use what it returns")
    if level.randomness == "different":
        return _draw_for_each(level, op, *args)
    return _draw_once(level, op, *args) if has_samples else op(*args)

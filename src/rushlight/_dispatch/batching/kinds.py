"""The rules for each kind, where C++ declined, and the loop that is behind all rules."""

from __future__ import annotations

from functools import reduce

from ... import _C
from ..._C import Tensor, _Primitive
from ..._core.constants import DTYPES
from ..primitives import map_tensors, tensors_in
from .samples import NeedsOneSample, Samples, rewrite, rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _stacked(level: Samples, results: list[Any]) -> Any:
    first = results[0]
    if isinstance(first, Tensor):
        return _C.stack(results)[: level.batch_size]
    if isinstance(first, tuple | list):
        return type(first)([_stacked(level, list(parts)) for parts in zip(*results, strict=True)])
    if any(other != first for other in results):
        raise NeedsOneSample(level, "a result that is no tensor")
    return first


def loop(level: Samples, op: _Primitive, *args: Any) -> Any:
    """The rule behind all others."""
    return run_for_each(level, op, args)


def run_for_each(level: Samples, op: _Primitive, args: tuple[Any, ...]) -> Any:
    def call(index: int) -> Any:
        return op(*map_tensors(lambda x: x._payload[index] if level.holds(x) else x, args))

    results = [call(i) for i in range(level.batch_size)] or [op(*map_tensors(level.example, args))]
    if op.mutates:
        return None if results[0] is None else args[0]
    return map_tensors(level.wrap, _stacked(level, results))


def write_out(level: Samples, op: _Primitive, *args: Any) -> Any:
    place = op.positions["out"]
    if args[place] is None:
        return NotImplemented
    result = level.within(op, *args[:place], None, *args[place + 1 :])
    return level.within(_C._deliver, result, args[place], op.name)


def write_in_place(level: Samples, op: _Primitive, target: Tensor, *rest: Any) -> Any:
    """For an operation that has a form that returns a new tensor."""
    # What the operation saves must outlive the write.
    source = level.within(_C.clone, target) if _C.is_grad_enabled() else target
    result = level.within(_C._primitive(str(op.functional)), source, *rest)
    return level.within(_C._deliver_in_place, result, target, op.name)


@rule("deliver_to_out deliver_to_input deliver_from_factory")
def _deliver(level: Samples, op: _Primitive, results: Any, targets: Any, *rest: Any) -> Any:
    for result, target in zip(tensors_in(results), tensors_in(targets), strict=True):
        level.check_writable(op, target)
        level.rewrap(target, op(level.batch_of(result), target._payload, *rest))
    return targets


def promote_first(level: Samples, op: _Primitive, *args: Any) -> Any:
    """A sample with no dimensions yields to other dtypes, and its batch would not."""
    places = [
        index
        for index, value in enumerate(args)
        if isinstance(value, Tensor) and value.dtype is not DTYPES["bool"]
    ]
    if op.mutates or len({args[index].dtype for index in places}) < 2:
        return NotImplemented
    widest = [
        level.example(reduce(_wider, group))
        for ranked in (False, True)
        if (group := [args[i] for i in places if bool(args[i].ndim) is ranked])
    ]
    dtype = _C.result_type(widest[0], widest[-1])
    values = [level.within(x.to, dtype) if i in places else x for i, x in enumerate(args)]
    return level.within(op, *values)


def _wider(first: Tensor, second: Tensor) -> Tensor:
    dtype = _C.promote_types(first.dtype, second.dtype)
    return _C.empty((1,) * bool(first.ndim), dtype=dtype, device="cpu")


def along_no_dimension(level: Samples, op: _Primitive, *args: Any) -> Any:
    """A sample with no dimensions answers to dimension 0, as a vector of one element would."""
    mapped = [
        isinstance(value, Tensor) and parameter.role != "Unmapped"
        for value, parameter in zip(args, op.parameters, strict=True)
    ]
    if op.mutates or not mapped[0] or args[0].ndim:
        return NotImplemented
    expected = op(*map_tensors(level.example, args))
    values = [
        level.within(x.reshape, -1) if is_mapped else x
        for x, is_mapped in zip(args, mapped, strict=True)
    ]
    shapes = iter([part.shape for part in tensors_in(expected)])
    result = level.within(op, *values)
    return map_tensors(lambda part: level.within(part.reshape, next(shapes)), result)


def make_like(level: Samples, op: _Primitive, input: Tensor, *rest: Any) -> Any:
    """A factory whose first argument is a sample."""
    values = list(rest)
    if "size" in op.positions:
        values[0] = (level.batch_size, *rest[0])
    if "stride" in op.positions:
        span = 1 + sum((size - 1) * step for size, step in zip(*rest[:2], strict=True))
        values[1] = (max(span, 0), *rest[1])
    return level.wrap(op(input._payload, *values))


def _joined(data: Any, dtype: Any) -> Tensor:
    if isinstance(data, list | tuple) and next(tensors_in(data), None) is not None:
        return _C.stack([_joined(item, dtype) for item in data])
    return data.detach().to(dtype) if isinstance(data, Tensor) else _C.tensor(data, dtype=dtype)


@rule("tensor_from as_tensor new_tensor")
def _from_data(level: Samples, op: _Primitive, *args: Any) -> Any:
    data = args[op.positions["data"]]
    example = op(*map_tensors(level.example, args))
    if not level.holds_any(tensors_in(data)):
        return example
    if op.name == "as_tensor" and isinstance(data, Tensor):
        return level.within(data.to, example.device, example.dtype)
    joined = level.within(_joined, data, example.dtype)
    result = joined._payload.to(example.device, copy=True).requires_grad_(example.requires_grad)
    return level.wrap(result.view(level.batch_size, *example.shape))


@rule("addbmm_")
def _add_products_in_place(level: Samples, op: _Primitive, target: Tensor, *rest: Any) -> Any:
    return level.within(lambda: target.copy_(_C._primitive("addbmm")(target.clone(), *rest)))


def read_data(level: Samples, op: _Primitive, *args: Any) -> Any:
    raise NeedsOneSample(level, op.name)


@rewrite("narrow_from_tensor")
def _narrow(input: Tensor, dim: int, start: Tensor, length: int) -> Tensor:
    return input.narrow(dim, start.__index__(), length)


@rewrite("split_as_told")
def _split(input: Tensor, places: Tensor, dim: int) -> tuple[Tensor, ...]:
    return input.tensor_split(places.tolist(), dim)


@rewrite("masked_select")
def _select(input: Tensor, mask: Tensor, out: None) -> Any:
    if mask.dtype is not DTYPES["bool"]:
        raise RuntimeError(f"masked_select: expected BoolTensor for mask, not {mask.dtype}")
    input, mask = _C._broadcast_tensors([input, mask])
    return input[mask]


@rule("repeat_interleave_by_counts")
def _repeat_by_counts(
    level: Samples, op: _Primitive, input: Tensor, repeats: Tensor, dim: Any, size: Any
) -> Any:
    if level.holds(repeats):
        return loop(level, op, input, repeats, dim, size) if size else read_data(level, op)
    op(level.example(input), repeats, dim, size)
    batch = input._payload
    if dim is None or not input.ndim:
        batch, dim = batch.reshape(level.batch_size, input.numel()), 0
    return level.wrap(op(batch, repeats, dim + (dim >= 0), size))


@rule("transpose_ swapaxes_ t_ squeeze_ unsqueeze_ as_strided_")
def _change_geometry(level: Samples, op: _Primitive, input: Tensor, *rest: Any) -> Tensor:
    return level.rewrap(
        input, level.within(_C._primitive(op.identifier[:-1]), input, *rest)._payload
    )

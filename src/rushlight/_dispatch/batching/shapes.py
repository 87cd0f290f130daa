"""Views, joins and reductions whose arguments do not name the dimensions that they work on."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor, _Primitive
from .samples import Samples, place_of, rewrite, rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Ints = tuple[int, ...]


@rule("permute")
def _permute(level: Samples, op: _Primitive, input: Tensor, dims: Ints) -> Any:
    return level.wrap(input._payload.permute(0, *[1 + place_of(d, input.ndim) for d in dims]))


@rewrite("reverse_dims")
def _reverse_dims(input: Tensor) -> Tensor:
    return input.permute(tuple(range(input.ndim - 1, -1, -1)))


@rewrite("t")
def _transpose_matrix(input: Tensor) -> Any:
    return _reverse_dims(input) if input.ndim <= 2 else NotImplemented


@rewrite("hermitian")
def _hermitian(input: Tensor) -> Any:
    return _reverse_dims(input).conj() if input.ndim in (0, 2) else NotImplemented


@rule("view reshape expand broadcast_to")
def _take_shape(level: Samples, op: _Primitive, input: Tensor, shape: Ints, *rest: Any) -> Any:
    shape = op(level.example(input), shape, *rest).shape
    return level.wrap(op(level.padded(input, len(shape)), (level.batch_size, *shape), *rest))


rewrite("view_as")(lambda input, other: input.view(other.shape))
rewrite("reshape_as")(lambda input, other: input.reshape(other.shape))
rewrite("expand_as")(lambda input, other: input.expand(other.shape))
rewrite("ravel")(lambda input: input.contiguous().view(input.numel()))


@rule("to_other type_as")
def _convert_like(level: Samples, op: _Primitive, input: Tensor, other: Tensor, *rest: Any) -> Any:
    if not level.holds(other):
        return NotImplemented
    return level.within(op, input, other._payload.detach(), *rest)


@rule("squeeze")
def _squeeze(level: Samples, op: _Primitive, input: Tensor, dims: Ints | None) -> Any:
    if dims is None:
        dims = tuple(d for d, size in enumerate(input.shape) if size == 1)
    places = [1 + place_of(dim, input.ndim) for dim in dims]
    return level.wrap(input._payload.squeeze(places if input.ndim else []))


@rule("as_strided")
def _as_strided(
    level: Samples, op: _Primitive, input: Tensor, size: Ints, stride: Ints, offset: int | None
) -> Any:
    batch = input._payload
    return level.wrap(op(batch, (level.batch_size, *size), (batch.stride(0), *stride), offset))


@rule("broadcast_tensors")
def _broadcast(level: Samples, op: _Primitive, tensors: tuple[Tensor, ...]) -> Any:
    shape = op([level.example(each) for each in tensors])[0].shape
    return tuple([level.within(each.expand, shape) for each in tensors])


@rule("repeat tile")
def _repeat(level: Samples, op: _Primitive, input: Tensor, counts: Ints) -> Any:
    if op.name == "repeat" and len(counts) < input.ndim:
        return NotImplemented
    return level.wrap(level.padded(input, len(counts)).tile(counts))


@rewrite("diag")
def _diag(input: Tensor, offset: int, out: None) -> Any:
    if input.ndim == 2:
        return input.diagonal(offset).clone()
    return input.diag_embed(offset) if input.ndim == 1 else NotImplemented


@rule("constant_pad_nd")
def _pad(level: Samples, op: _Primitive, input: Tensor, pad: Ints, value: Any) -> Any:
    if len(pad) > 2 * input.ndim:
        return NotImplemented
    return level.wrap(op(input._payload, pad, value))


def _at_least(tensor: Tensor, ndim: int) -> Tensor:
    return tensor[(None,) * (ndim - tensor.ndim)] if tensor.ndim < ndim else tensor


@rewrite("hstack")
def _hstack(tensors: tuple[Tensor, ...], out: None) -> Tensor:
    return _C.cat([_at_least(each, 1) for each in tensors], int(tensors[0].ndim > 1))


@rewrite("vstack")
def _vstack(tensors: tuple[Tensor, ...], out: None) -> Tensor:
    return _C.cat([_at_least(each, 2) for each in tensors])


@rule("meshgrid")
def _meshgrid(level: Samples, op: _Primitive, tensors: tuple[Tensor, ...], indexing: Any) -> Any:
    shape = op([level.example(each) for each in tensors], indexing)[0].shape
    dims = list(range(len(tensors)))
    if indexing == "xy":
        dims[:2] = dims[1::-1]

    def grid(tensor: Tensor, dim: int) -> Tensor:
        return tensor.view([size if d == dim else 1 for d, size in enumerate(shape)]).expand(shape)

    return tuple([level.within(grid, *pair) for pair in zip(tensors, dims, strict=True)])


@rewrite("cartesian_prod")
def _cartesian_prod(tensors: tuple[Tensor, ...]) -> Any:
    if any(each.ndim != 1 for each in tensors):
        return NotImplemented
    grids = [grid.flatten() for grid in _C._meshgrid(tensors, "ij")]
    return _C.stack(grids, 1) if len(grids) > 1 else tensors[0]


@rule("sum_to_size")
def _sum_to_size(level: Samples, op: _Primitive, input: Tensor, size: Ints) -> Any:
    if len(size) > input.ndim:
        return NotImplemented
    ones = (1,) * (input.ndim - len(size))
    summed = op(input._payload, (level.batch_size, *ones, *size))
    return level.wrap(summed.reshape(level.batch_size, *size))


rewrite("max")(lambda input, out: input.flatten().amax(0))
rewrite("min")(lambda input, out: input.flatten().amin(0))
rewrite("max_of_two")(lambda input, other, out: _C.maximum(input, other))
rewrite("min_of_two")(lambda input, other, out: _C.minimum(input, other))
rewrite("var_of_all")(lambda input, unbiased, out: input.flatten().var(0, unbiased))
rewrite("std_of_all")(lambda input, unbiased, out: input.flatten().std(0, unbiased))


@rule("median nanmedian")
def _median(level: Samples, op: _Primitive, input: Tensor) -> Any:
    if not input.numel():
        return NotImplemented
    flat = input._payload.reshape(level.batch_size, input.numel())
    middle = getattr(_C, op.name)(flat.detach(), 1, True)[0]
    if not flat.is_floating_point():
        return level.wrap(middle[:, 0])
    # Ties share the gradient, and the greatest of them is their value.
    is_middle = (flat == middle) | (flat.isnan() & middle.isnan())
    return level.wrap(flat.where(is_middle, float("-inf")).amax(1))


@rule("argmax argmin prod")
def _reduce_all(
    level: Samples, op: _Primitive, input: Tensor, dim: int | None, keepdim: bool, *rest: Any
) -> Any:
    if dim is not None:
        return NotImplemented
    result = op(input._payload.reshape(level.batch_size, input.numel()), 1, False, *rest)
    return level.wrap(result.view(level.batch_size, *[1] * input.ndim) if keepdim else result)


@rewrite("roll")
def _roll(input: Tensor, shifts: Ints, dims: Ints | None) -> Any:
    return NotImplemented if dims else input.flatten().roll(shifts, 0).view(input.shape)


@rewrite("repeat_interleave")
def _repeat_each(input: Tensor, repeats: int, dim: int | None, size: int | None) -> Any:
    if dim is not None:
        return NotImplemented
    return input.flatten().repeat_interleave(repeats, 0, output_size=size)

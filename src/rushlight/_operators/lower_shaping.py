"""Views, casts, reductions and reads of data, as the simpler operators that ATen makes them of."""

from __future__ import annotations

from typing import Any

import rushlight as torch

from .. import _C
from .._C import Tensor, _Primitive
from .._dispatch.primitives import tensors_in
from .._dispatch.torch_dispatch import dispatches
from .aten import aten

_NUMBER = _C._make_wrapper(Tensor, (), (), 0, torch.float32, None, True)


def outline(input: Tensor) -> Tensor:
    """The geometry of `input`. `op.run` of it checks a call and gives its shape, unseen."""
    return _C._make_wrapper(Tensor, input.shape, input.stride(), 0, input.dtype, None, True)


def _reshaped(op: _Primitive, input: Tensor, *args: Any) -> Tensor:
    before = outline(input)
    after = op.run(before, *(outline(each) if isinstance(each, Tensor) else each for each in args))
    if after is before and op.name == "flatten":
        return input
    if _C._shares_storage(before, after):
        return input.view(after.shape)
    return aten._unsafe_view.default(
        input.clone(memory_format=torch.contiguous_format), after.shape
    )


def _permuted(op: _Primitive, input: Tensor, *args: Any) -> Tensor:
    # Where each dimension goes shows in the strides of an outline.
    count = input.dim()
    numbered = _C._make_wrapper(Tensor, [2] * count, [*range(count)], 0, input.dtype, None, True)
    return input.permute(op.run(numbered, *args).stride())


def _narrow(op: _Primitive, input: Tensor, dim: int, start: int | Tensor, length: int) -> Any:
    if isinstance(start, Tensor) and (start.dim() or start.is_floating_point()):
        return NotImplemented
    first = int(start)
    _C._primitive("narrow").run(outline(input), dim, first, length)
    first += input.size(dim) * (first < 0)
    return aten.slice.Tensor(input, dim, first, first + length)


def _chunk(op: _Primitive, input: Tensor, chunks: int, dim: int) -> Any:
    sizes = [part.size(dim) for part in op.run(outline(input), chunks, dim)]
    return input.split(sizes[0] or sizes, dim)


def _tensor_split(op: _Primitive, input: Tensor, where: Any, dim: int) -> Any:
    parts = op.run(outline(input), where, dim)
    starts = [0, *where] if isinstance(where, tuple) else None
    if starts is None:
        starts = [sum(part.size(dim) for part in parts[:count]) for count in range(len(parts))]
    ends = [*starts[1:], input.size(dim)]
    return tuple(aten.slice.Tensor(input, dim, *span) for span in zip(starts, ends, strict=True))


def _broadcast_tensors(op: _Primitive, tensors: tuple[Tensor, ...]) -> Any:
    shape = torch.broadcast_shapes(*(each.shape for each in tensors))
    return tuple(each if each.shape == shape else each.expand(shape) for each in tensors)


def _contiguous(op: _Primitive, input: Tensor, memory_format: Any) -> Tensor:
    memory_format = memory_format or torch.contiguous_format
    is_ready = input.is_contiguous(memory_format=memory_format)
    return input if is_ready else input.clone(memory_format=memory_format)


def _converted(op: _Primitive, input: Tensor, *args: Any) -> Tensor:
    given = {each.name: value for each, value in zip(op.parameters[1:], args, strict=True)}
    if (other := given.pop("other", None)) is not None:
        given |= {"dtype": other.dtype, "device": other.device}
    elif op.name == "cpu":
        given["device"] = torch.device("cpu")
    elif op.name != "to":
        given["dtype"] = op.run(_NUMBER, None).dtype
    layout, is_forced = given.get("memory_format"), given.pop("copy", False)
    is_ready = (
        given.get("dtype") in (None, input.dtype)
        and (given.get("device") or input.device).type == input.device.type
        and (layout in (None, torch.preserve_format) or input.is_contiguous(memory_format=layout))
    )
    return input if is_ready and not is_forced else aten._to_copy.default(input, **given)


def _from_data(op: _Primitive, *args: Any) -> Any:
    data, dtype, device = (args[op.positions[name]] for name in ("data", "dtype", "device"))
    if isinstance(data, Tensor) and (type(data) is Tensor or dispatches(data)):
        like = args[0] if op.name == "new_tensor" else data
        source = data if op.name == "as_tensor" else data.detach()
        return source.to(device or like.device, dtype or like.dtype, copy=source is not data)
    may_be_same = op.name == "as_tensor" and isinstance(data, Tensor)
    if may_be_same or any(each._payload is not None for each in tensors_in(data)):
        return NotImplemented
    if op.name == "new_tensor":
        return torch.tensor(data, dtype=dtype or args[0].dtype, device=device or args[0].device)
    return aten.lift_fresh.default(op.run(*args))


def _same_if(is_same: Any) -> Any:
    return lambda op, input: input if is_same(input) else NotImplemented


def _along_one(op: _Primitive, input: Tensor, dims: Any, *rest: Any) -> Any:
    is_one = dims is not None and len(dims) == 1
    return (
        _shown_whole(getattr(aten, op.name).dim, input, dims[0], *rest)
        if is_one
        else NotImplemented
    )


def _shown_whole(func: Any, *args: Any, **kwargs: Any) -> Any:
    """Calling it would choose the primitive that is being lowered again."""
    return func.primitive(*func._schema.bind(args, kwargs))


def _corrected(op: _Primitive, input: Tensor, *args: Any) -> Tensor:
    dim, unbiased, keepdim = (None, args[0], False) if len(args) == 1 else args
    correction = None if unbiased else 0
    return getattr(input, op.name)(dim, correction=correction, keepdim=keepdim)


def _softmax(op: _Primitive, input: Tensor, dim: int, dtype: Any) -> Tensor:
    return getattr(aten, f"_{op.name}").default(input.to(dtype or input.dtype), dim, False)


def _as_number(op: _Primitive, input: Tensor) -> Any:
    is_whole = not (input.is_floating_point() or input.is_complex())
    if input.numel() != 1 or input.is_complex() or (op.name == "__index__" and not is_whole):
        return NotImplemented
    return {"__float__": float, "__int__": int, "__index__": int}.get(op.name, bool)(input.item())


def with_number_first(op: _Primitive, input: Any, other: Any) -> Any:
    if not isinstance(other, Tensor):
        return NotImplemented
    return (
        _shown_whole(aten.rsub.Scalar, other, input) if op.name == "sub" else op(other, input, None)
    )


def _dropout(op: _Primitive, input: Tensor, p: float, train: bool) -> Any:
    if p == 0 or (not train and 0 < p <= 1):
        return input
    if not (0 < p < 1 and input.is_floating_point()):
        return NotImplemented
    scales = torch.empty_like(input).bernoulli_(1 - p).div_(1 - p)
    return input.mul_(scales) if op.mutates else input * scales


def _deliver_in_place(op: _Primitive, result: Tensor, input: Tensor, name: str) -> Tensor:
    op.run(outline(result), outline(input), name)
    return input.copy_(result)


LOWERINGS = {
    "deliver_to_input": _deliver_in_place,
    "reshape reshape_as flatten unflatten ravel view_as": _reshaped,
    "movedim reverse_dims": _permuted,
    "swapdims swapaxes": lambda op, input, *dims: input.transpose(*dims),
    "matrix_transpose": lambda op, input: (
        input.transpose(-2, -1) if input.dim() > 1 else NotImplemented
    ),
    "mH adjoint": lambda op, input: input.mT.conj(),
    "broadcast_to": lambda op, input, size: input.expand(size),
    "expand_as": lambda op, input, other: input.expand(other.shape),
    "broadcast_tensors": _broadcast_tensors,
    "narrow narrow_from_tensor": _narrow,
    "chunk": _chunk,
    "split_sections split_sections_method": lambda op, input, *args: input.split_with_sizes(*args),
    "tensor_split tensor_split_at": _tensor_split,
    "contiguous": _contiguous,
    "to_dtype to_device to_other type_as cpu to_bool to_byte to_char to_short to_int to_long "
    "to_half to_bfloat16 to_float to_double to_cfloat to_cdouble": _converted,
    "tensor_from as_tensor new_tensor": _from_data,
    "conj conj_physical real": _same_if(lambda input: not input.is_complex()),
    "resolve_conj": _same_if(lambda input: not input.is_conj()),
    "resolve_neg": _same_if(lambda input: not input.is_neg()),
    "squeeze any all": _along_one,
    "var var_of_all std std_of_all": _corrected,
    "softmax log_softmax": _softmax,
    "max_of_two": lambda op, input, other: input.maximum(other),
    "min_of_two": lambda op, input, other: input.minimum(other),
    "argsort": lambda op, input, dim, descending, stable: input.sort(
        dim=dim, descending=descending, stable=stable or None
    )[1],
    "square": lambda op, input: input.pow(2),
    "add sub mul": with_number_first,
    "as_float as_int as_index as_bool is_nonzero": _as_number,
    "dropout dropout_": _dropout,
}

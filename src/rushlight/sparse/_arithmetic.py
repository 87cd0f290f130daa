"""Copies, casts and elementwise operations. Those that would fill absent elements are refused."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import rushlight as torch

from .._C import Tensor, _Primitive
from ._entries import (
    add_into,
    assemble,
    call,
    empty,
    find,
    in_layout,
    in_place,
    is_followed,
    is_sparse,
    linear,
    open_up,
    overwrite,
    pattern_of,
    primitive_named,
    read,
    rule,
    unchanged,
    unsupported,
    with_sparse_dims,
    wrap,
)
from ._patterns import COO, Coordinates, are_same, arrange
from ._shaping import expanded


def _mapped(
    tensor: Tensor, change: Callable[[Tensor], Tensor], pullback: Callable[[Tensor], Tensor]
) -> Tensor:
    """A linear `change` of each value, for which repeated places need not be added up first."""
    entries = tensor._payload
    return linear(lambda: wrap(entries.pattern.clone(), change(entries.values)), [tensor], pullback)


@rule("detach _get_data")
def _detach(op: _Primitive, tensor: Tensor) -> Tensor:
    return torch._C._alias_of_class(Tensor, tensor)


@rule("Graph detach_ requires_grad_")
def _as_for_any_tensor(op: _Primitive, *args: Any) -> Any:
    return op.run(*args)


@rule("_clip_gradient_norm _clip_gradient_value")
def _decline_shortcut(op: _Primitive, *args: Any) -> None:
    """The caller then takes its general path."""


@rule("numpy")
def _numpy(op: _Primitive, tensor: Tensor, *options: Any) -> None:
    raise TypeError(f"can't convert a {tensor.layout} tensor to numpy; call to_dense() first")


@rule("item is_nonzero __bool__ __float__ __int__ __index__")
def _only_element(op: _Primitive, tensor: Tensor) -> Any:
    # With any other number of elements, the dense operation gives the error.
    return op(tensor.to_dense() if tensor.numel() == 1 else torch.zeros(()).expand(tensor.shape))


def _check_format(op: _Primitive, args: tuple[Any, ...]) -> None:
    wanted = args[op.positions["memory_format"]] if "memory_format" in op.positions else None
    if wanted not in (None, torch.preserve_format, torch.contiguous_format):
        raise RuntimeError(f"{op.name}: a sparse tensor has no memory format, so not {wanted}")


@rule("clone")
def _clone(op: _Primitive, tensor: Tensor, *options: Any) -> Tensor:
    _check_format(op, (tensor, *options))
    return _mapped(tensor, Tensor.clone, unchanged)


@rule(
    "to type_as cpu bool byte char short int long half bfloat16 float double cfloat cdouble "
    "resolve_conj resolve_neg"
)
def _convert(op: _Primitive, *args: Any) -> Tensor:
    _check_format(op, args)
    tensor = args[0]
    # Tensors with no elements show what the call would do.
    blanks = [torch.empty(0, dtype=each.dtype) if is_sparse(each) else each for each in args]
    if not is_sparse(tensor):
        return op(*blanks)
    made = op(*blanks)
    if made.is_meta:
        raise NotImplementedError("sparse tensors exist only on the CPU")
    if made is blanks[0]:
        return tensor
    return _mapped(tensor, lambda values: values.to(made.dtype, copy=True), unchanged)


@rule("conj conj_physical")
def _conjugate(op: _Primitive, tensor: Tensor) -> Tensor:
    return _mapped(tensor, Tensor.conj_physical, Tensor.conj) if tensor.is_complex() else tensor


@rule("real imag")
def _complex_part(op: _Primitive, tensor: Tensor) -> Tensor:
    pattern, values = open_up(tensor)
    return assemble(pattern.clone(), op(values))


@rule("dropout")
def _dropout(op: _Primitive, tensor: Tensor, p: float, train: bool) -> Tensor:
    if train and p:
        raise unsupported(op.name, " while training")
    return tensor


@rule("copy_")
def _copy(op: _Primitive, target: Tensor, source: Tensor, non_blocking: bool) -> Tensor:
    if target.layout is not getattr(source, "layout", None):
        raise RuntimeError("copy_ needs two tensors of one layout: convert the source first")
    return overwrite(op.name, target, source.to(target.dtype, copy=True))


@rule("zero_")
def _zero(op: _Primitive, target: Tensor) -> Tensor:
    dims = len(pattern_of(target).shape)
    return overwrite(op.name, target, empty(target.layout, target.shape, dims, target.dtype))


@rule("neg")
def _negate(op: _Primitive, tensor: Tensor) -> Tensor:
    return _mapped(tensor, Tensor.neg, Tensor.neg)


@rule("Elementwise")
def _of_each_value(op: _Primitive, tensor: Any, *others: Any) -> Tensor:
    if not is_sparse(tensor) or any(isinstance(each, Tensor) and each.dim() for each in others):
        raise unsupported(op.name, " with these operands")
    # Division leaves absent elements absent, even by zero.
    if op.name not in ("div", "floor_divide"):
        of_zero = call(op, torch.zeros(1, dtype=tensor.dtype), *others)
        if not isinstance(of_zero, Tensor) or of_zero.any():
            raise unsupported(op.name, ", since it would change their zeros")
    pattern, values = open_up(tensor, distinct=True)
    result = call(op, values, *others)
    return assemble(pattern.clone(), result.clone() if result is values else result)


def _is_number(value: Any) -> bool:
    return not isinstance(value, Tensor) or (value.dim() == 0 and not is_sparse(value))


def _common_shape(first: Tensor, second: Tensor) -> torch.Size:
    shape = first.shape
    return shape if shape == second.shape else torch.broadcast_shapes(shape, second.shape)


def _scaled(op: _Primitive, tensor: Tensor, number: Any) -> Tensor:
    """`tensor` times or over a number."""
    if isinstance(number, Tensor) and is_followed(number):
        pattern, values = open_up(tensor)
        return assemble(pattern.clone(), call(op, values, number))
    conjugate = number.conj().clone() if isinstance(number, Tensor) else number.conjugate()
    return _mapped(
        tensor, lambda values: call(op, values, number), lambda g: call(op, g, conjugate)
    )


@rule("true_divide div")
def _divide(op: _Primitive, tensor: Any, number: Any, rounding_mode: str | None = None) -> Tensor:
    if not is_sparse(tensor) or not _is_number(number):
        raise RuntimeError("Sparse division requires a number, or a dense tensor of no dimensions")
    if rounding_mode is not None:
        return _of_each_value(op, tensor, number, rounding_mode)
    return _scaled(primitive_named("true_divide"), tensor, number)


@rule("mul")
def _multiply(op: _Primitive, first: Any, second: Any) -> Tensor:
    tensor, other = (first, second) if is_sparse(first) else (second, first)
    if _is_number(other):
        return _scaled(op, tensor, other)
    shape, dtype = _common_shape(tensor, other), torch.result_type(first, second)
    tensor, other = expanded(tensor.to(dtype), shape), other.to(dtype)
    if not is_sparse(other):
        pattern, values = open_up(tensor)
        aligned = other[(None,) * (len(shape) - other.dim())]
        return assemble(pattern.clone(), values * read(aligned, pattern))
    pattern, values = open_up(tensor, distinct=True)
    other = expanded(other, shape)
    if are_same(pattern, pattern_of(other)):
        return assemble(pattern.clone(), values * open_up(other)[1])
    hits, factors = find(other, pattern)
    products = values[hits] * factors
    return assemble(*arrange(pattern.layout, pattern.places()[:, hits], pattern.shape, products))


def _union(first: Tensor, second: Tensor, factor: Any) -> Tensor:
    """`first + factor * second`, for sparse tensors of one shape and dtype. It has no history."""
    pattern, values = open_up(first)
    other, others = open_up(with_sparse_dims(second, len(pattern.shape)))
    if are_same(pattern, other):
        return wrap(pattern.clone(), values.add(others, alpha=factor))
    places = torch.cat([pattern.places(), other.places()], 1)
    values = torch.cat([values, others if factor == 1 else others * factor])
    # Sorting can wait, so long as a running total does not outgrow the dense tensor.
    is_tidy = pattern.is_coalesced and other.is_coalesced
    if pattern.layout is COO and not is_tidy and len(values) <= math.prod(pattern.shape):
        return wrap(Coordinates(places, pattern.shape), values)
    return wrap(*arrange(pattern.layout, places, pattern.shape, values))


def _checked_factor(op: _Primitive, dtype: torch.dtype, alpha: Any) -> Any:
    """What the second operand is multiplied by. The dense operation refuses what it should."""
    if op.name.startswith("add") and type(alpha) is int and dtype is not torch.bool:
        return alpha
    blank = torch.empty(0, dtype=dtype)
    (torch.sub if op.name.startswith("sub") else torch.add)(blank, blank, alpha=alpha)
    return -alpha if op.name.startswith("sub") else alpha


@rule("add sub")
def _add(op: _Primitive, first: Any, second: Any, alpha: Any = 1) -> Tensor:
    if not isinstance(first, Tensor) or not isinstance(second, Tensor):
        # As in Python's `sum`, which starts from 0.
        tensor, number = (first, second) if isinstance(first, Tensor) else (second, first)
        if number != 0:
            raise RuntimeError(f"{op.name}: a number would fill a sparse tensor; call to_dense()")
        zeros = torch.zeros_like(tensor, dtype=torch.result_type(first, second))
        first, second = (tensor, zeros) if tensor is first else (zeros, tensor)
    shape, dtype = _common_shape(first, second), torch.result_type(first, second)
    factor = _checked_factor(op, dtype, alpha)
    if any(is_sparse(each) and each.shape != shape for each in (first, second)):
        raise RuntimeError(
            f"{op.name}: a sparse tensor is not broadcast, and the shapes are "
            f"{list(first.shape)} and {list(second.shape)}"
        )
    first, second = (each if each.dtype is dtype else each.to(dtype) for each in (first, second))

    def make() -> Tensor:
        if not is_sparse(first):
            return add_into(first.expand(shape).clone(), *open_up(second), factor)
        if not is_sparse(second):
            return add_into(second.expand(shape).mul(factor).to(dtype), *open_up(first))
        return _union(first, second, factor)

    def pullback(source: Tensor, scale: Any) -> Callable[[Tensor], Tensor]:
        layout = source.layout

        def pull(grad: Tensor) -> Tensor:
            grad = grad if scale == 1 else grad * scale.conjugate()
            if layout is torch.strided:
                return grad.to_dense()
            return in_layout(grad, layout) if is_sparse(grad) else grad

        return pull

    return linear(make, [first, second], pullback(first, 1), pullback(second, factor))


@rule("add_ sub_")
def _add_in_place(op: _Primitive, target: Tensor, other: Any, *alpha: Any) -> Tensor:
    is_alike = is_sparse(other) and (other.shape, other.dtype) == (target.shape, target.dtype)
    if is_sparse(target) or not is_alike or is_followed(other):
        return in_place(op, target, other, *alpha)
    return add_into(target, *open_up(other), _checked_factor(op, target.dtype, *alpha or [1]))

"""Helpers for writing distributions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, update_wrapper
from numbers import Number
from typing import Any, Generic, TypeVar, overload

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _broadcast_parameters

__all__ = [
    "broadcast_all",
    "clamp_probs",
    "lazy_property",
    "logits_to_probs",
    "probs_to_logits",
    "tril_matrix_to_vec",
    "vec_to_tril_matrix",
]

euler_constant = 0.57721566490153286060

_Owner = TypeVar("_Owner")
_Value = TypeVar("_Value")


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the dtype and device of the first tensor, if any."""
    return _broadcast_parameters(values) or _broadcast_any(values)


def _broadcast_any(values: Sequence[Any]) -> tuple[Tensor, ...]:
    first = next((value for value in values if isinstance(value, Tensor)), None)
    tensors = []
    for value in values:
        if isinstance(value, Tensor) or hasattr(type(value), "__torch_function__"):
            tensors.append(value)
        elif not isinstance(value, Number):
            raise ValueError(
                "broadcast_all: arguments must be numbers, tensors or objects with "
                f"__torch_function__, but got {type(value).__name__}"
            )
        elif first is None:
            tensors.append(torch.tensor(value, dtype=torch.get_default_dtype()))
        else:
            # An integer dtype would silently drop a fraction.
            fits = first.is_floating_point() or first.is_complex() or value % 1 == 0  # type: ignore[operator]
            dtype = first.dtype if fits else torch.get_default_dtype()
            tensors.append(torch.tensor(value, dtype=dtype, device=first.device))
    return torch.broadcast_tensors(*tensors)


def _standard_normal(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.randn(shape, dtype=dtype, device=device, requires_grad=False)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    if dim == 0:
        return value
    if dim == 1:
        return value.sum(-1)
    if dim > value.dim():
        raise IndexError(f"an event of {dim} dimensions does not fit shape {list(value.shape)}")
    return value.sum(tuple(range(-dim, 0)))


@cache
def _finfo(dtype: torch.dtype) -> Any:
    return torch.finfo(dtype)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Probabilities from log-odds if `is_binary`, else from rows of log-weights."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def clamp_probs(probs: Tensor) -> Tensor:
    """Probabilities kept at least the dtype's epsilon away from 0 and 1."""
    eps = _finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Finite log-odds if `is_binary`, else finite log-probabilities."""
    clamped = clamp_probs(probs)
    return clamped.log() - (-clamped).log1p() if is_binary else clamped.log()


class lazy_property(Generic[_Owner, _Value]):
    """A property that is computed once, with gradients on, and then kept on the instance."""

    def __init__(self, wrapped: Callable[[_Owner], _Value]) -> None:
        self.wrapped = wrapped
        update_wrapper(self, wrapped)  # type: ignore[arg-type]

    @cached_property
    def _on_class(self) -> property:
        return _lazy_property_and_property(self.wrapped)

    @overload
    def __get__(self, instance: None, obj_type: type | None = None) -> property: ...
    @overload
    def __get__(self, instance: _Owner, obj_type: type | None = None) -> _Value: ...
    def __get__(self, instance: _Owner | None, obj_type: type | None = None) -> _Value | property:
        if instance is None:
            return self._on_class
        if torch.is_grad_enabled():
            value = self.wrapped(instance)
        else:
            with torch.enable_grad():
                value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value


class _lazy_property_and_property(lazy_property[_Owner, _Value], property):  # type: ignore[misc]
    """What a class shows of a lazy property, so that documentation tools see a property."""

    def __init__(self, wrapped: Callable[[_Owner], _Value]) -> None:
        self.wrapped = wrapped
        property.__init__(self, wrapped)


def _lower_triangle(size: int, diag: int, device: torch.device) -> Tensor:
    if not -size <= diag < size:
        raise ValueError(f"diag ({diag}) provided is outside [{-size}, {size - 1}].")
    return torch.ones(size, size, dtype=torch.bool, device=device).tril(diag)


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The elements on and below diagonal `diag` of square matrices, row by row."""
    return mat[..., _lower_triangle(mat.shape[-1], diag, mat.device)]


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of `tril_matrix_to_vec`, with zeros above diagonal `diag`."""
    count = vec.shape[-1]
    # Diagonals above the main one are cut short by the matrix's edge.
    cut = diag * (diag + 1) // 2 if diag > 0 else 0
    side = (math.isqrt(8 * (count + 2 * cut) + 1) - 1) // 2
    if side * (side + 1) // 2 - 2 * cut != count:
        raise ValueError(
            f"The size of last dimension is {count} which cannot be expressed as the lower "
            f"triangular part of a square matrix, up to diagonal {diag}."
        )
    size = side - diag
    matrix = vec.new_zeros((*vec.shape[:-1], size, size))
    if count:
        matrix[..., _lower_triangle(size, diag, vec.device)] = vec
    return matrix

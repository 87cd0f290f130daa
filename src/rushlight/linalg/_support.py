"""Checks of arguments, and small helpers over matrices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor

FULL_PRECISION = (torch.float32, torch.float64, torch.complex64, torch.complex128)

# Makes a named result from a sequence of the right length, without its constructor's check.
named: Callable[[Any, Sequence[Tensor]], Any] = tuple.__new__


def check_matrices(name: str, A: Tensor, *, square: bool = False, half: bool = False) -> None:
    """Raise unless `A` holds matrices of a dtype that can be factored."""
    if not isinstance(A, Tensor):
        raise TypeError(f"{name}: expected a Tensor, not {type(A).__name__}")
    if A.dim() < 2:
        raise RuntimeError(
            f"{name}: the input must have at least 2 dimensions, but has shape {list(A.shape)}"
        )
    if square and A.size(-1) != A.size(-2):
        raise RuntimeError(
            f"{name}: the input must be batches of square matrices, but has shape {list(A.shape)}"
        )
    if A.dtype not in FULL_PRECISION and not (half and A.is_floating_point()):
        raise NotImplementedError(
            f"{name}: expected a floating point or complex tensor"
            f"{'' if half else ' of at least 32 bits'}, but got {A.dtype}"
        )


def check_same_dtype(name: str, first: Tensor, second: Tensor) -> None:
    """Raise unless both have one dtype."""
    if first.dtype is not second.dtype:
        raise RuntimeError(
            f"{name}: expected operands of the same dtype, but got {first.dtype}, {second.dtype}"
        )


def identity_like(A: Tensor, rows: int, columns: int | None = None) -> Tensor:
    """One identity matrix with the dtype and device of `A`."""
    return torch.eye(rows, rows if columns is None else columns, dtype=A.dtype, device=A.device)


def diagonal_of(A: Tensor) -> Tensor:
    """The main diagonal of each matrix."""
    return A.diagonal(0, -2, -1)

"""Checks of arguments, and the bridge to NumPy's LAPACK."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor, _LinAlgError, _with_linalg_formula

_FULL_PRECISION = (torch.float32, torch.float64, torch.complex64, torch.complex128)


def check_matrices(name: str, A: Tensor, *, square: bool = False, half: bool = False) -> None:
    """Raise unless `A` holds matrices of a dtype that can be factored."""
    if not isinstance(A, Tensor):
        raise TypeError(f"{name}: expected a Tensor, not {type(A).__name__}")
    if A.dim() < 2:
        raise RuntimeError(
            f"{name}: the input must have at least 2 dimensions, but has shape {list(A.shape)}"
        )
    if square and A.shape[-1] != A.shape[-2]:
        raise RuntimeError(
            f"{name}: the input must be batches of square matrices, but has shape {list(A.shape)}"
        )
    if A.dtype not in _FULL_PRECISION and not (half and A.is_floating_point()):
        raise NotImplementedError(
            f"{name}: expected a floating point or complex tensor"
            f"{'' if half else ' of at least 32 bits'}, but got {A.dtype}"
        )


def check_same_dtype(name: str, *tensors: Tensor) -> None:
    """Raise unless all have one dtype."""
    if any(tensor.dtype != tensors[0].dtype for tensor in tensors):
        found = ", ".join(str(tensor.dtype) for tensor in tensors)
        raise RuntimeError(f"{name}: expected operands of the same dtype, but got {found}")


def check_finite(name: str, A: Tensor) -> None:
    """Raise for NaN or infinity, on which LAPACK's iterations may never end."""
    if A.is_meta or A.isfinite().all():
        return
    index = int(A.isfinite().flatten(-2).all(-1).flatten().int().argmin())
    place = f" (Batch element {index}):" if A.dim() > 2 else ""
    raise _LinAlgError(
        f"{name}:{place} The algorithm failed to converge because the input matrix contained "
        "non-finite values."
    )


def run_lapack(name: str, routine: str, A: Tensor, **options: Any) -> list[Tensor]:
    """The results of `numpy.linalg.<routine>`, with no history."""
    import numpy

    array = (
        numpy.zeros_like(torch.empty_like(A, device="cpu").numpy())
        if A.is_meta
        else A.numpy(force=True)
    )
    try:
        results = getattr(numpy.linalg, routine)(array, **options)
    except numpy.linalg.LinAlgError as error:
        raise _LinAlgError(f"{name}: {error}, for an input of shape {list(A.shape)}") from None
    # Copies, since a tensor over an array's memory could not be resized.
    return [
        torch.from_numpy(part).to(A.device, copy=True)
        for part in (results if isinstance(results, tuple) else [results])
    ]


def with_derivative(
    node_name: str,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    saved: Sequence[Tensor],
    *options: int,
) -> tuple[Tensor, ...]:
    """`outputs`, whose derivative is the formula that _derivatives.py has for `node_name`."""
    attach: Callable[..., tuple[Tensor, ...]] = _with_linalg_formula
    return attach(node_name, inputs, outputs, saved, [int(option) for option in options])


def is_recorded(A: Tensor) -> bool:
    """Whether a function of `A` will need a derivative."""
    return bool(A.requires_grad and torch.is_grad_enabled())


def identity_like(A: Tensor, rows: int, columns: int | None = None) -> Tensor:
    """One identity matrix with the dtype and device of `A`."""
    return torch.eye(rows, rows if columns is None else columns, dtype=A.dtype, device=A.device)


def diagonal_of(A: Tensor) -> Tensor:
    """The main diagonal of each matrix."""
    return A.diagonal(0, -2, -1)

"""The bridge to NumPy's LAPACK."""

from __future__ import annotations

from cmath import isfinite
from functools import cache
from typing import Any

import rushlight as torch

from .._C import Tensor, _LinAlgError, from_numpy

# Up to this many elements, the overhead of a call counts for more than a pass over them.
_FEW = 4096


def check_finite(name: str, A: Tensor, triangle: str | None = None) -> None:
    """Raise for NaN or infinity, on which LAPACK's iterations may never end.

    With a `triangle`, "L" or "U" in either case, the rest is not examined.
    """
    count = A.numel()
    if A.is_meta or count == 0 or (count <= _FEW and isfinite(A.detach().sum().item())):
        return
    if triangle is not None:
        A = A.tril() if triangle in "Ll" else A.triu()
    if A.isfinite().all():
        return
    index = int(A.isfinite().flatten(-2).all(-1).flatten().int().argmin())
    place = f" (Batch element {index}):" if A.dim() > 2 else ""
    raise _LinAlgError(
        f"{name}:{place} The algorithm failed to converge because the input matrix contained "
        "non-finite values."
    )


def _without_values(routine: str, A: Tensor, options: tuple[Any, ...]) -> list[Tensor]:
    """The results for an empty or meta tensor, where NumPy would still visit the whole batch."""
    *batch, rows, columns = A.shape
    least = min(rows, columns)

    def basis(*sides: int) -> Tensor:
        vectors = A.new_zeros(*batch, *sides)
        vectors.diagonal(0, -2, -1).fill_(1)
        return vectors

    if routine == "qr":
        (mode,) = options
        if mode == "raw":
            return [A.new_zeros(*batch, columns, rows), A.new_zeros(*batch, least)]
        inner = rows if mode == "complete" else least
        R = A.new_zeros(*batch, inner, columns)
        return [R] if mode == "r" else [basis(rows, inner), R]
    values = A.new_zeros(*batch, least, dtype=A.dtype.to_real())
    if routine in ("eig", "eigh"):
        return [values, basis(rows, rows)]
    if routine != "svd" or not options[1]:
        return [values]
    left, right = (rows, columns) if options[0] else (least, least)
    return [basis(rows, left), values, basis(right, columns)]


@cache
def _numpy_linalg() -> Any:
    # Not at the top, since the rest of `linalg` does without NumPy's start-up time.
    import numpy

    return numpy.linalg


def run_lapack(name: str, routine: str, A: Tensor, *options: Any) -> list[Tensor]:
    """The results of `numpy.linalg.<routine>(A, *options)`, with no history."""
    if A.is_meta or A.numel() == 0:
        return _without_values(routine, A, options)
    linalg = _numpy_linalg()
    # NumPy would widen the input and narrow the results too, but at a higher cost for each call.
    is_widened = A.dtype is torch.float32
    try:
        results = getattr(linalg, routine)(
            (A.detach().double() if is_widened else A).numpy(force=True), *options
        )
    except linalg.LinAlgError as error:
        raise _LinAlgError(f"{name}: {error}, for an input of shape {list(A.shape)}") from None
    parts = []
    for array in results if isinstance(results, tuple) else (results,):
        # Copies, since a tensor over an array's memory could not be resized.
        part = from_numpy(array)
        if is_widened:
            parts.append(part.to(torch.complex64) if part.is_complex() else part.float())
        else:
            parts.append(part.clone())
    return parts

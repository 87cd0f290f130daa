"""The bridge to NumPy's LAPACK."""

from __future__ import annotations

from typing import Any

from .._C import Tensor, _LinAlgError, from_numpy


def check_finite(name: str, A: Tensor) -> None:
    """Raise for NaN or infinity, on which LAPACK's iterations may never end."""
    if A.is_meta or A.numel() == 0 or A.isfinite().all():
        return
    index = int(A.isfinite().flatten(-2).all(-1).flatten().int().argmin())
    place = f" (Batch element {index}):" if A.dim() > 2 else ""
    raise _LinAlgError(
        f"{name}:{place} The algorithm failed to converge because the input matrix contained "
        "non-finite values."
    )


def _without_values(routine: str, A: Tensor, options: dict[str, Any]) -> list[Tensor]:
    """The results for an empty or meta tensor, where NumPy would still visit the whole batch."""
    *batch, rows, columns = A.shape
    least = min(rows, columns)

    def basis(*sides: int) -> Tensor:
        vectors = A.new_zeros(*batch, *sides)
        vectors.diagonal(0, -2, -1).fill_(1)
        return vectors

    if routine == "qr":
        mode = options["mode"]
        if mode == "raw":
            return [A.new_zeros(*batch, columns, rows), A.new_zeros(*batch, least)]
        inner = rows if mode == "complete" else least
        R = A.new_zeros(*batch, inner, columns)
        return [R] if mode == "r" else [basis(rows, inner), R]
    values = A.new_zeros(*batch, least, dtype=A.dtype.to_real())
    if routine in ("eig", "eigh"):
        return [values, basis(rows, rows)]
    if routine != "svd" or not options.get("compute_uv", True):
        return [values]
    left, right = (rows, columns) if options["full_matrices"] else (least, least)
    return [basis(rows, left), values, basis(right, columns)]


def run_lapack(name: str, routine: str, A: Tensor, **options: Any) -> list[Tensor]:
    """The results of `numpy.linalg.<routine>`, with no history."""
    if A.is_meta or A.numel() == 0:
        return _without_values(routine, A, options)
    # Not at the top, since the rest of `linalg` does without NumPy's start-up time.
    import numpy

    try:
        results = getattr(numpy.linalg, routine)(A.numpy(force=True), **options)
    except numpy.linalg.LinAlgError as error:
        raise _LinAlgError(f"{name}: {error}, for an input of shape {list(A.shape)}") from None
    # Copies, since a tensor over an array's memory could not be resized.
    arrays = results if isinstance(results, tuple) else [results]
    return [from_numpy(array).clone() for array in arrays]

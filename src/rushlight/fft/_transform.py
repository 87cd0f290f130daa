"""Checks of arguments, and the transform over several dimensions as one along each in turn."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, Literal

import rushlight as torch

from .._C import Tensor, _fourier_transform

Kind = Literal["fft", "ifft", "rfft", "irfft"]

# For each `norm`, the powers of the length that divide a forward and an inverse transform.
POWERS = {None: (0.0, 1.0), "backward": (0.0, 1.0), "forward": (1.0, 0.0), "ortho": (0.5, 0.5)}


def is_inverse(kind: Kind, hermitian: bool) -> bool:
    """Whether the exponent is positive. A Hermitian signal's transform mirrors a real one's."""
    return (kind in ("ifft", "irfft")) != hermitian


def _along(
    input: Tensor, kind: Kind, hermitian: bool, dim: int, length: int, norm: str | None
) -> Tensor:
    inverse = is_inverse(kind, hermitian)
    sides = kind == "rfft", kind == "irfft"
    return _fourier_transform(input, length, dim, *sides, inverse, POWERS[norm][inverse])[0]


def _as_list(values: Any) -> list[int]:
    is_listed = isinstance(values, (tuple, list, range, Sequence))  # the last is slow to check
    return [*map(operator.index, values if is_listed else [values])]


def _dims_and_lengths(name: str, input: Tensor, s: Any, dim: Any) -> tuple[list[int], list[int]]:
    """A length of -1 is left to the input."""
    if type(dim) is int and (s is None or type(s) is int):
        input.size(dim)  # checks its range
        return [dim % input.dim()], [-1 if s is None else s]
    rank = input.dim()
    lengths = None if s is None else _as_list(s)
    if dim is None:
        dim = range(0 if lengths is None else max(rank - len(lengths), 0), rank)
    dims = _as_list(dim)
    for place, d in enumerate(dims):
        input.size(d)  # checks its range
        dims[place] = d % rank
    if len(set(dims)) != len(dims) or (lengths is not None and len(lengths) != len(dims)):
        raise RuntimeError(
            f"{name}: expected distinct dimensions and a length for each, but got {dims} and {s}"
        )
    return dims, lengths or [-1] * len(dims)


def transform(
    name: str, kind: Kind, hermitian: bool, input: Tensor, s: Any, dim: Any, norm: str | None
) -> Tensor:
    """Check the arguments and run `kind`, or its mirror image if the signal is `hermitian`."""
    if not isinstance(input, Tensor):
        raise TypeError(f"{name}(): argument 'input' must be Tensor, not {type(input).__name__}")
    if norm not in POWERS:
        raise RuntimeError(f"{name}: norm must be one of {list(POWERS)}, not {norm!r}")
    if not (input.is_floating_point() or input.is_complex()):
        input = input.to(torch.get_default_dtype())
    if input.dtype.to_real().itemsize < 4 or (kind == "rfft" and input.is_complex()):
        raise RuntimeError(f"{name}: Unsupported dtype {input.dtype}")
    dims, lengths = _dims_and_lengths(name, input, s, dim)
    if not dims:
        if kind in ("rfft", "irfft"):
            raise RuntimeError(f"{name} must transform at least one dimension")
        return input.to(input.dtype.to_complex(), copy=True)
    for place, d in enumerate(dims):
        is_half = kind == "irfft" and d == dims[-1]
        if lengths[place] == -1:
            lengths[place] = 2 * (input.size(d) - 1) if is_half else input.size(d)
        length = lengths[place]
        if length < 1:
            raise RuntimeError(f"{name}: Invalid number of data points ({length}) specified")
    # The last dimension is the one that is halved, so it comes next to the real side.
    last_dim, last_length = dims.pop(), lengths.pop()
    if kind != "irfft":
        input = _along(input, kind, hermitian, last_dim, last_length, norm)
    for d, length in zip(dims, lengths, strict=True):
        other: Kind = "ifft" if is_inverse(kind, hermitian) else "fft"
        input = _along(input, other, False, d, length, norm)
    return _along(input, kind, hermitian, last_dim, last_length, norm) if kind == "irfft" else input

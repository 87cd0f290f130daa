"""Random tensors for tests."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor


def _bounds(dtype: torch.dtype, low: float | None, high: float | None) -> tuple[float, float]:
    """The interval `[low, high)`, with its defaults, cut to what the dtype holds."""
    inexact = dtype.is_floating_point or dtype.is_complex
    least: float
    most: float
    if inexact:
        least, most = torch.finfo(dtype).min, torch.finfo(dtype).max
    elif dtype is torch.bool:
        least, most = 0, 2
    else:
        # `randint` takes its bounds as int64.
        least, most = torch.iinfo(dtype).min, min(torch.iinfo(dtype).max + 1, 2**63 - 1)
    low, high = -9 if low is None else low, (9 if inexact else 10) if high is None else high
    if math.isnan(low) or math.isnan(high):
        raise ValueError(f"make_tensor: the bounds cannot be NaN, but got {low=} and {high=}")
    if low > high or (low == high and not inexact):
        raise ValueError(f"make_tensor: low must be less than high, but got {low} and {high}")
    if (high < least or low > most) if inexact else (high <= least or low >= most):
        raise ValueError(f"make_tensor: no value of {dtype} is in [{low}, {high})")
    return max(low, least), min(high, most)


def _random(shape: Sequence[int], dtype: torch.dtype, low: float, high: float) -> Tensor:
    if not (dtype.is_floating_point or dtype.is_complex):
        return torch.randint(math.ceil(low), math.ceil(high), shape, dtype=dtype, device="cpu")
    result = torch.empty(shape, dtype=dtype, device="cpu")
    parts = torch.view_as_real(result) if dtype.is_complex else result
    # A range wider than the largest number is drawn at half its size.
    scale = 2 if high - low > torch.finfo(dtype).max else 1
    parts.uniform_(low / scale, high / scale).mul_(scale)
    return result


def make_tensor(
    *shape: Any,
    dtype: torch.dtype,
    device: torch.device | str,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    """Values drawn uniformly from `[low, high)`, by default about -9 to 9, within the dtype."""
    sizes = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
    inexact = dtype.is_floating_point or dtype.is_complex
    low, high = _bounds(dtype, low, high)
    if noncontiguous and memory_format is not None:
        raise ValueError("make_tensor: noncontiguous and memory_format exclude each other")
    if requires_grad and not inexact:
        raise ValueError(f"make_tensor: a tensor of {dtype} cannot require grad")
    spaced = noncontiguous and math.prod(sizes) > 1
    result = _random((*sizes[:-1], 2 * sizes[-1]) if spaced else sizes, dtype, low, high).to(device)
    if spaced:
        result = result[..., 1::2]
    elif memory_format is not None:
        result = result.clone(memory_format=memory_format)
    if exclude_zero:
        result.masked_fill_(result == 0, torch.finfo(dtype).tiny if inexact else 1)
    return result.detach().requires_grad_(requires_grad)

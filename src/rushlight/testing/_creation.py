"""Random tensors for tests."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor


def _random(shape: Sequence[int], dtype: Any, low: float | None, high: float | None) -> Tensor:
    if dtype.is_floating_point or dtype.is_complex:
        limits = torch.finfo(dtype)
        low = min(max(-9 if low is None else low, limits.min), limits.max)
        high = min(max(9 if high is None else high, limits.min), limits.max)
        result = torch.empty(shape, dtype=dtype, device="cpu")
        parts = torch.view_as_real(result) if dtype.is_complex else result
        # A range wider than the largest number is drawn at half its size.
        scale = 2 if high - low > limits.max else 1
        parts.uniform_(low / scale, high / scale).mul_(scale)
        return result
    least, most = (
        (0, 2) if dtype is torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    )
    low = math.ceil(min(max(-9 if low is None else low, least), most))
    high = math.ceil(min(max(10 if high is None else high, least), most))
    return torch.randint(low, high, shape, dtype=dtype, device="cpu")


def make_tensor(
    *shape: Any,
    dtype: Any,
    device: Any,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """Values drawn uniformly from `[low, high)`, by default about -9 to 9, within the dtype."""
    sizes = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
    inexact = dtype.is_floating_point or dtype.is_complex
    if any(bound is not None and math.isnan(bound) for bound in (low, high)):
        raise ValueError(f"make_tensor: the bounds cannot be NaN, but got {low=} and {high=}")
    if low is not None and high is not None and (low > high or (low == high and not inexact)):
        raise ValueError(f"make_tensor: low must be less than high, but got {low} and {high}")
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

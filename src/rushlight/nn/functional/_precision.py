"""The dtype that layers and losses compute in."""

from __future__ import annotations

from typing import Any

import rushlight as torch

from ..._C import Tensor


def widened(tensor: Any) -> Any:
    """A half-precision tensor as float32, and anything else as it is."""
    narrow = isinstance(tensor, Tensor) and tensor.dtype in (torch.float16, torch.bfloat16)
    return tensor.float() if narrow else tensor

"""The choice among attention kernels, of which there is one."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(enum.Enum):
    """PyTorch's implementations of `scaled_dot_product_attention`."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3
    OVERRIDEABLE = 4


@contextmanager
def sdpa_kernel(
    backends: SDPBackend | list[SDPBackend], set_priority: bool = False
) -> Iterator[None]:
    """Check that a CPU backend is allowed. One kernel stands for both, with all their features."""
    allowed = [backends] if isinstance(backends, SDPBackend) else backends
    if SDPBackend.MATH not in allowed and SDPBackend.FLASH_ATTENTION not in allowed:
        raise RuntimeError(f"sdpa_kernel: none of {allowed} runs on the CPU")
    yield

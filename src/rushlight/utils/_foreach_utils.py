"""What optimizers in libraries ask before they use the `_foreach` functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._C import Tensor


def _get_foreach_kernels_supported_devices() -> list[str]:
    """The devices on which a `_foreach` function beats a loop: none."""
    return []


def _get_fused_kernels_supported_devices() -> list[str]:
    return ["cpu"]


def _device_has_foreach_support(device: Any) -> bool:
    return bool(device.type == "cpu")


def _has_foreach_support(tensors: Sequence[Tensor | None], device: Any) -> bool:
    return _device_has_foreach_support(device)


def _group_tensors_by_device_and_dtype(
    tensorlistlist: Sequence[Sequence[Tensor | None]], with_indices: bool = False
) -> dict[tuple[Any, Any], tuple[list[list[Tensor | None]], list[int]]]:
    """Split parallel lists by the device and dtype in the first. An empty list stays empty."""
    places: dict[tuple[Any, Any], list[int]] = {}
    for index, tensor in enumerate(tensorlistlist[0]):
        if tensor is None:
            raise RuntimeError("the first list decides the groups, and cannot hold None")
        places.setdefault((tensor.device, tensor.dtype), []).append(index)
    return {
        key: (
            [[tensors[i] for i in indices] if tensors else [] for tensors in tensorlistlist],
            indices if with_indices else [],
        )
        for key, indices in places.items()
    }

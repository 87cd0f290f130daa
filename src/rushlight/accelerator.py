"""The accelerator of this machine: none."""

from ._compat.absent import device_count, for_each_device, is_available, refusing

__all__ = [
    "current_accelerator", "current_device_index", "device_count", "empty_cache", "is_available",
    "synchronize",
]  # fmt: skip

empty_cache = for_each_device
current_device_index = refusing("accelerator.current_device_index", RuntimeError)
synchronize = refusing("accelerator.synchronize", RuntimeError)


def current_accelerator(check_available: bool = False) -> None:
    """None: Rushlight runs on the CPU only."""

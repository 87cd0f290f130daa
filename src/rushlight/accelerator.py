"""The accelerator of this machine: none."""

from ._compat.absent import device_count, for_each_device, is_available

__all__ = [
    "current_accelerator", "device_count", "empty_cache", "is_available",
   
]  # fmt: skip

empty_cache = for_each_device


def current_accelerator(check_available: bool = False) -> None:
    """None: Rushlight runs on the CPU only."""

"""Intel's GPUs, which are absent."""

from ._compat.absent import device_count, for_each_device, is_available, manual_seed, refusing

__all__ = [
    "device_count", "empty_cache", "is_available", "is_initialized", "manual_seed",
    "manual_seed_all", "synchronize",
]  # fmt: skip

is_initialized = is_available
manual_seed_all = manual_seed
empty_cache = for_each_device
synchronize = refusing("xpu.synchronize", AssertionError)

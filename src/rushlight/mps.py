"""Apple's GPUs, which are absent."""

from ._compat.absent import device_count, for_each_device, is_available, manual_seed

__all__ = ["device_count", "empty_cache", "is_available", "manual_seed", "seed"]

seed = empty_cache = for_each_device

"""Apple's GPUs, which are absent."""

from ._compat.absent import device_count, for_each_device, is_available, manual_seed, refusing

__all__ = ["device_count", "empty_cache", "is_available", "manual_seed", "seed", "synchronize"]

seed = empty_cache = for_each_device
synchronize = refusing("mps.synchronize", RuntimeError)

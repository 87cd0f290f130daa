"""Apple's GPUs, which are absent."""

from typing import TYPE_CHECKING, Any

from ._compat.absent import device_count, empty_cache, is_available, manual_seed

__all__ = ["device_count", "empty_cache", "is_available", "manual_seed", "seed"]

seed = empty_cache


if TYPE_CHECKING:
    # The table of names gives the rest.
    def __getattr__(name: str) -> Any: ...

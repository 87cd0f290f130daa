"""Intel's GPUs, which are absent."""

from typing import TYPE_CHECKING, Any

from ._compat.absent import device_count, empty_cache, is_available, manual_seed

__all__ = [
    "device_count", "empty_cache", "is_available", "is_initialized", "manual_seed",
    "manual_seed_all",
]  # fmt: skip

is_initialized = is_available
manual_seed_all = manual_seed


if TYPE_CHECKING:
    # The table of names gives the rest.
    def __getattr__(name: str) -> Any: ...

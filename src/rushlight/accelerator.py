"""The accelerator of this machine: none."""

from typing import TYPE_CHECKING, Any

from ._compat.absent import device_count, empty_cache, is_available

__all__ = [
    "current_accelerator", "device_count", "empty_cache", "is_available",

]  # fmt: skip


def current_accelerator(check_available: bool = False) -> None:
    """None: Rushlight runs on the CPU only."""


if TYPE_CHECKING:
    # The table of names gives the rest.
    def __getattr__(name: str) -> Any: ...

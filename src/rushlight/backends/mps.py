"""Apple's GPUs, which are absent."""

from .._compat.absent import is_available

__all__ = ["is_available", "is_built"]

is_built = is_available

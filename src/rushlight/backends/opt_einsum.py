"""The opt_einsum package, which is not used."""

from .._compat.absent import is_available

__all__ = ["is_available"]

enabled = False

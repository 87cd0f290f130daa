"""oneDNN, which is not used. Its switches can be set and read."""

from .._compat.absent import is_available

__all__ = ["deterministic", "enabled", "is_available"]

enabled = True
deterministic = False

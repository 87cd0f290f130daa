"""Loss scaling, which only mixed precision needs."""

from .._compat.autocast import GradScaler

__all__ = ["GradScaler"]

"""Loss scaling, which only mixed precision needs."""

from .._surface._autocast import GradScaler

__all__ = ["GradScaler"]

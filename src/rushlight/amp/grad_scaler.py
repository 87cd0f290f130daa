"""Loss scaling, which only mixed precision needs."""

from .._core.loss_scaling import GradScaler

__all__ = ["GradScaler"]

"""Loss scaling, which only mixed precision needs."""

from __future__ import annotations

import warnings
from typing import Any

from .. import _constants


class GradScaler:
    """A disabled scaler: losses pass through, and `step` steps the optimizer.

    Enabling it for the CPU raises. For a device that is absent it is off, with a warning.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and _constants.device(device).type == "cpu":
            raise NotImplementedError("Rushlight has no loss scaling; pass enabled=False")
        if enabled:
            warnings.warn(f"GradScaler is enabled, but {device} is absent; disabling", stacklevel=2)

    def is_enabled(self) -> bool:
        """False."""
        return False

    def get_scale(self) -> float:
        """1.0."""
        return 1.0

    def scale(self, outputs: Any) -> Any:
        """`outputs`, unchanged."""
        return outputs

    def unscale_(self, optimizer: Any) -> None:
        """The gradients were not scaled, so they are left alone."""

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Step the optimizer."""
        return optimizer.step(*args, **kwargs)

    def update(self, new_scale: float | None = None) -> None:
        """A disabled scaler has no scale to update."""

    def state_dict(self) -> dict[str, Any]:
        """Empty: a disabled scaler has no state."""
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """A disabled scaler takes no state."""

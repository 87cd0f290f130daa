"""Automatic mixed precision, which is always off."""

from __future__ import annotations

from .._core import constants
from .._core.constants import DTYPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])
    Outputs = TypeVar("Outputs")

_ON_THE_CPU = "Rushlight has no autocast on the CPU; pass enabled=False, or cast with to()"


class autocast:
    """A block or decorator in which operations keep their dtypes.

    Enabling it for the CPU raises. For a device that is absent it is off, with a warning.
    """

    def __init__(
        self,
        device_type: str,
        dtype: constants.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"autocast: device_type must be a str, not {device_type!r}")
        self.device = constants.device(device_type).type
        self.fast_dtype = dtype or get_autocast_dtype(self.device)
        self._enabled, self._cache_enabled = False, cache_enabled
        # Asked for float32, autocast has nothing to narrow, and PyTorch turns it off too.
        if enabled and self.device == "cpu" and self.fast_dtype.itemsize < 4:
            raise NotImplementedError(_ON_THE_CPU)
        if enabled:
            import warnings

            message = f"autocast to {self.fast_dtype} is not available on {self.device}; disabling"
            warnings.warn(message, stacklevel=2)

    def __enter__(self) -> autocast:
        return self

    def __exit__(self, *exception: object) -> None:
        """There is no state to restore."""

    def __call__(self, func: Function) -> Function:
        return func


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """False, on every device."""
    constants.device(device_type)
    return False


def is_autocast_cpu_enabled() -> bool:
    """False."""
    return False


def set_autocast_enabled(*args: Any) -> None:
    """Takes `enabled`, or a device type and `enabled`. Autocast can only be turned off."""
    if len(args) not in (1, 2) or not isinstance(args[-1], bool):
        raise TypeError(f"set_autocast_enabled() takes a device type and a bool, not {args}")
    if len(args) == 2:
        constants.device(args[0])
    if args[-1]:
        raise NotImplementedError(_ON_THE_CPU)


def get_autocast_dtype(device_type: str) -> constants.dtype:
    """The dtype that autocast defaults to on this kind of device."""
    return DTYPES["bfloat16" if constants.device(device_type).type == "cpu" else "float16"]


def get_autocast_cpu_dtype() -> constants.dtype:
    """`get_autocast_dtype("cpu")`."""
    return get_autocast_dtype("cpu")


def get_autocast_gpu_dtype() -> constants.dtype:
    """`get_autocast_dtype("cuda")`."""
    return get_autocast_dtype("cuda")


def is_autocast_cache_enabled() -> bool:
    """False: no casts are made, so none are kept."""
    return False


class GradScaler:
    """A disabled scaler: losses pass through, and `step` steps the optimizer.

    Enabling it for the CPU raises. For a device that is absent it is off, with a warning.
    """

    __module__ = "rushlight.amp.grad_scaler"

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and constants.device(device).type == "cpu":
            raise NotImplementedError("Rushlight has no loss scaling; pass enabled=False")
        if enabled:
            import warnings

            warnings.warn(f"GradScaler is enabled, but {device} is absent; disabling", stacklevel=2)

    def is_enabled(self) -> bool:
        """False."""
        return False

    def get_scale(self) -> float:
        """1.0."""
        return 1.0

    def scale(self, outputs: Outputs) -> Outputs:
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

"""The spellings of `amp` from before it took a device."""

from __future__ import annotations

from typing import Any

from .. import amp
from .._core import constants as _constants


def custom_fwd(
    fwd: Any = None, *, cast_inputs: _constants.dtype | None = None, device_type: str = "cuda"
) -> Any:
    """`amp.custom_fwd`, by default for CUDA."""
    return amp.custom_fwd(fwd, device_type=device_type, cast_inputs=cast_inputs)


def custom_bwd(bwd: Any = None, *, device_type: str = "cuda") -> Any:
    """`amp.custom_bwd`, by default for CUDA."""
    return amp.custom_bwd(bwd, device_type=device_type)


class autocast(amp.autocast):
    """`amp.autocast("cuda", ...)`."""

    def __init__(
        self,
        enabled: bool = True,
        dtype: _constants.dtype | None = None,
        cache_enabled: bool = True,
    ) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


class GradScaler(amp.GradScaler):
    """`amp.GradScaler("cuda", ...)`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("cuda", *args, **kwargs)

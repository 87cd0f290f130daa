"""The spellings of `amp` from before it took a device."""

from __future__ import annotations

from typing import Any

from .. import amp
from .._core import constants as _constants


class autocast(amp.autocast):
    """`amp.autocast("cpu", ...)`."""

    def __init__(
        self,
        enabled: bool = True,
        dtype: _constants.dtype = _constants.DTYPES["bfloat16"],
        cache_enabled: bool = True,
    ) -> None:
        super().__init__("cpu", dtype, enabled, cache_enabled)


class GradScaler(amp.GradScaler):
    """`amp.GradScaler("cpu", ...)`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("cpu", *args, **kwargs)

"""Splitting a batch over processes."""

from __future__ import annotations

from typing import Any

from ..._compat.absent import only_raises as _only_raises
from ..modules.module import Module

__all__ = ["DistributedDataParallel"]


@_only_raises
class DistributedDataParallel(Module):
    """A name for `isinstance` checks. There are no collectives to build one on."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "DistributedDataParallel is not supported: there are no collectives"
        )

"""Collective operations, which this build does not have. Scripts import them to use if needed."""

import enum
import os
from typing import TYPE_CHECKING, Any

from ._compat.absent import is_available

__all__ = ["ReduceOp", "is_available", "is_initialized", "is_torchelastic_launched"]

is_initialized = is_available


def is_torchelastic_launched() -> bool:
    """Whether `torchrun` started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


class ReduceOp(enum.Enum):
    """How a collective would combine values. Default arguments name these."""

    SUM = 0
    AVG = 1
    PRODUCT = 2
    MIN = 3
    MAX = 4
    BAND = 5
    BOR = 6
    BXOR = 7
    PREMUL_SUM = 8


if TYPE_CHECKING:
    # The table of names gives the rest.
    def __getattr__(name: str) -> Any: ...

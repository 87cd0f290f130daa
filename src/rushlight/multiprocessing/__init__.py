"""Python's `multiprocessing`, in which tensors that are sent to a process share their memory."""

import multiprocessing
from multiprocessing import *  # noqa: F403
from typing import TYPE_CHECKING

from . import reductions
from .spawn import ProcessContext as ProcessContext
from .spawn import ProcessExitedException as ProcessExitedException
from .spawn import ProcessRaisedException as ProcessRaisedException
from .spawn import SpawnContext as SpawnContext
from .spawn import spawn as spawn
from .spawn import start_processes as start_processes

# A type checker cannot work this out, and without it takes every public name.
if not TYPE_CHECKING:
    __all__ = [
        "ProcessContext", "ProcessExitedException", "ProcessRaisedException", "SpawnContext",
        "get_all_sharing_strategies", "get_sharing_strategy", "set_sharing_strategy", "spawn",
        "start_processes", *multiprocessing.__all__,
    ]  # fmt: skip

_STRATEGY = "file_descriptor"


def get_all_sharing_strategies() -> set[str]:
    """The ways in which shared memory can be passed between processes."""
    return {_STRATEGY}


def get_sharing_strategy() -> str:
    """How shared memory is passed between processes."""
    return _STRATEGY


def set_sharing_strategy(new_strategy: str) -> None:
    """Choose one of `get_all_sharing_strategies()`."""
    if new_strategy != _STRATEGY:
        raise AssertionError(f"the only sharing strategy is {_STRATEGY!r}, not {new_strategy!r}")

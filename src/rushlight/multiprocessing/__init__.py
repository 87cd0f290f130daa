"""Python's `multiprocessing`, in which tensors that are sent to a process share their memory."""

import multiprocessing
from multiprocessing import *  # noqa: F403
from typing import TYPE_CHECKING

from . import _shared_memory, reductions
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


def get_all_sharing_strategies() -> set[str]:
    """The ways in which shared memory can be passed between processes."""
    return set(_shared_memory.STRATEGIES)


def get_sharing_strategy() -> str:
    """How shared memory is passed between processes."""
    return _shared_memory.strategy or "file_descriptor"


def set_sharing_strategy(new_strategy: str) -> None:
    """Choose what this process and its forks make new shared memory of.

    With "file_descriptor" each storage keeps a descriptor open, and its sender must live until it
    is received. With "file_system" it is a file in /dev/shm, and neither holds.
    """
    if new_strategy not in _shared_memory.STRATEGIES:
        known = sorted(_shared_memory.STRATEGIES)
        raise AssertionError(f"the sharing strategies are {known}, not {new_strategy!r}")
    _shared_memory.strategy = new_strategy

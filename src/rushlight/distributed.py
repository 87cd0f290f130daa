"""Collective operations, which this build does not have. Scripts import them to use if needed."""

import enum

from ._compat.absent import is_available, refusing

__all__ = [
    "ReduceOp", "all_gather", "all_reduce", "barrier", "broadcast", "destroy_process_group",
    "get_rank", "get_world_size", "init_process_group", "is_available", "is_initialized",
]  # fmt: skip

is_initialized = is_available
init_process_group = refusing("distributed.init_process_group", RuntimeError)
destroy_process_group = refusing("distributed.destroy_process_group", AssertionError)
# PyTorch raises ValueError for these while there is no process group.
all_gather = refusing("distributed.all_gather", ValueError)
all_reduce = refusing("distributed.all_reduce", ValueError)
barrier = refusing("distributed.barrier", ValueError)
broadcast = refusing("distributed.broadcast", ValueError)
get_rank = refusing("distributed.get_rank", ValueError)
get_world_size = refusing("distributed.get_world_size", ValueError)


class ReduceOp(enum.Enum):
    """How a collective would combine values. Default arguments name these."""

    SUM = 0
    AVG = 1
    PRODUCT = 2
    MIN = 3
    MAX = 4

"""Wrappers that spread a model over devices, of which the CPU is the only one."""

from .data_parallel import DataParallel
from .distributed import DistributedDataParallel

__all__ = ["DataParallel", "DistributedDataParallel"]

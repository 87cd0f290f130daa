"""The profiler, at its older path."""

from .._compat.absent import Absent as _Absent
from ..profiler import EventList, FunctionEvent, profile, record_function

__all__ = ["EventList", "FunctionEvent", "emit_nvtx", "profile", "record_function"]


class emit_nvtx(_Absent):
    """Marks operations for NVIDIA's profiler, which needs a GPU."""

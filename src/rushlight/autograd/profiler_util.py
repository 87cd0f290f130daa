"""What the profiler records, at its older path."""

from .profiler import EventList, FunctionEvent

__all__ = ["EventList", "FunctionEvent"]

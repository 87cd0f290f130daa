"""Times statements in Python or C++, and counts their instructions."""

from ._callgrind import CopyIfCallgrind
from ._compare import Compare
from ._counts import CallgrindStats, FunctionCount, FunctionCounts
from ._measurement import Measurement, TaskSpec, select_unit, trim_sigfig, unit_to_english
from ._timer import Language, Timer, set_torch_threads, timer

__all__ = [
    "CallgrindStats",
    "Compare",
    "CopyIfCallgrind",
    "FunctionCount",
    "FunctionCounts",
    "Language",
    "Measurement",
    "TaskSpec",
    "Timer",
    "select_unit",
    "set_torch_threads",
    "timer",
    "trim_sigfig",
    "unit_to_english",
]

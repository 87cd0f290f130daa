"""From Python 3.12, `sys.monitoring` reports the instructions of code that is being recorded."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from .. import _C
from .bytecode import Unrecordable

_MONITORING: Any = getattr(sys, "monitoring", None)
# An id that CPython has not set aside for debuggers, coverage, profilers or optimizers.
_TOOL, _NAME = 4, "rushlight"

_lock = threading.RLock()
_watched: dict[int, CodeType] = {}
_recordings = 0


def watch(code: CodeType) -> None:
    if _MONITORING is None or id(code) in _watched:
        return
    if _MONITORING.get_tool(_TOOL) is None:
        _MONITORING.use_tool_id(_TOOL, _NAME)
        _MONITORING.register_callback(_TOOL, _MONITORING.events.INSTRUCTION, _C._on_instruction)
    if _MONITORING.get_tool(_TOOL) != _NAME:
        raise Unrecordable(
            f"{_MONITORING.get_tool(_TOOL)} has the id of sys.monitoring that it needs"
        )
    _MONITORING.set_local_events(_TOOL, code, _MONITORING.events.INSTRUCTION)
    _watched[id(code)] = code


@contextmanager
def watching() -> Iterator[None]:
    """Code stays watched until no thread is recording."""
    global _recordings
    with _lock:
        _recordings += 1
    try:
        yield
    finally:
        with _lock:
            _recordings -= 1
            while _watched and not _recordings:
                _MONITORING.set_local_events(_TOOL, _watched.popitem()[1], 0)

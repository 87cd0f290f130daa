"""Compiles C++ statements into loops that can be timed or counted."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType

from ..cpp_extension import load_inline
from ._measurement import TaskSpec

_HEADERS = '#include <chrono>\n#include "python/binding/counted_region.h"'
_LOOP = """
double loop_{index}(int64_t rushlight_number, bool rushlight_warm_up) {{
{setup}
  const auto rushlight_repeat = [&](int64_t rushlight_left) {{
    for (; rushlight_left > 0; --rushlight_left) {{
{stmt}
    }}
  }};
  if (rushlight_warm_up) rushlight_repeat(std::min<int64_t>(rushlight_number, 10));
  const auto rushlight_start = std::chrono::steady_clock::now();
  rushlight_counted_region([&] {{ rushlight_repeat(rushlight_number); }});
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - rushlight_start).count();
}}
"""


def compile_loops(tasks: Sequence[TaskSpec]) -> ModuleType:
    """A module whose `loop_<i>(number, warm_up)` runs task i, and returns the seconds it took."""
    loops = [
        _LOOP.format(index=i, setup=task.setup, stmt=task.stmt) for i, task in enumerate(tasks)
    ]
    shared = dict.fromkeys(task.global_setup for task in tasks)
    return load_inline(
        "timed_loops",
        [_HEADERS, *shared, *loops],
        functions=[f"loop_{i}" for i in range(len(tasks))],
    )

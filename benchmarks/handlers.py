"""What it costs to watch `a + b`: instructions for a handler in C++, and time for a mode in Python.

Fails if the handler adds over 150 instructions, or if a mode adds more time than PyTorch's does.
"""

import importlib
import sys
import timeit
from typing import Any

from instruction_budget import RUNS, is_counted
from timing import time_rounds

from rushlight.utils.benchmark._callgrind import count_instructions
from rushlight.utils.benchmark._jobs import Job

MOST_INSTRUCTIONS, CALLS_IN_MODE = 150, 100
SETUP = "a = torch.ones(1); b = torch.ones(1)"


def added_instructions() -> int:
    setups = SETUP, f"{SETUP}; torch._C._CountingHandler().__enter__()"
    plain, handled = (
        profile.exclusive.filter(is_counted).sum() / RUNS
        for profile in count_instructions([Job("a + b", setup, RUNS) for setup in setups])
    )
    return round(handled - plain)


def pass_on(self: Any, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    return func(*args, **(kwargs or {}))


def timers(library: str) -> list[timeit.Timer]:
    """For no mode, a function mode and a dispatch mode."""
    modules = library, f"{library}.overrides", f"{library}.utils._python_dispatch", "contextlib"
    torch, overrides, dispatch, contextlib = map(importlib.import_module, modules)
    modes = [
        contextlib.nullcontext,
        type("Function", (overrides.TorchFunctionMode,), {"__torch_function__": pass_on}),
        type("Dispatch", (dispatch.TorchDispatchMode,), {"__torch_dispatch__": pass_on}),
    ]
    statement = f"with mode():\n    for _ in range({CALLS_IN_MODE}): a + b"
    return [timeit.Timer(statement, SETUP, globals={"torch": torch, "mode": x}) for x in modes]


def main() -> None:
    instructions = added_instructions()
    print(f"A handler in C++ adds {instructions} instructions.")
    failed = instructions > MOST_INSTRUCTIONS
    rounds = time_rounds(timers("rushlight") + timers("torch"), rounds=10, block_seconds=0.02)
    times = [min(each) / CALLS_IN_MODE * 1e6 for each in rounds]
    for index, name in enumerate(("TorchFunctionMode", "TorchDispatchMode"), 1):
        ours, theirs = times[index] - times[0], times[3 + index] - times[3]
        print(f"A {name} adds {ours:.2f} us, and PyTorch's {theirs:.2f}: {theirs / ours:.1f}x.")
        failed |= ours >= theirs
    sys.exit(failed)


if __name__ == "__main__":
    main()

"""Counts the instructions of common calls, and fails if one rose over 3% above its budget.

Only the core's instructions and those of what it calls in the C and C++ libraries count: the
interpreter's own depend on how it was built. Budgets are kept for each toolchain. On x86-64
the kernels are those for AVX2, whatever else the processor offers.
"""

import argparse
import json
import os
import platform
import sys
from pathlib import Path

import rushlight
from rushlight.utils.benchmark._callgrind import count_instructions
from rushlight.utils.benchmark._jobs import Job

BUDGETS = Path(__file__).with_suffix(".json")
INSTRUCTION_SET = "avx2" if platform.machine() == "x86_64" else "baseline"
ALLOWED_RISE, RUNS = 0.03, 200
SETUP = """
a = torch.ones(1); b = torch.ones(1); v = torch.ones(8); m = torch.ones(8, 8); wide = v.double()
w = torch.ones(8, requires_grad=True); i = torch.tensor([5, 0, 3]); mask = v > 0
"""
CALLS = [
    "torch.empty(0)", "torch.zeros(3, dtype=torch.float64)", "torch.tensor([1.0, 2.0, 3.0])",
    "a + b", "a.add_(b)", "a.add(3, alpha=1)", "v * 0.5", "v * wide", "m + v", "w * v",
    "torch.tanh(v)", "torch.where(mask, v, v)", "v.sum()", "m.softmax(-1)", "m @ m",
    "torch.cat([v, v])", "m.view(4, 16)", "m[3]", "m[i]", "m[2, 3] = 1.0", "a.item()",
    "(w * w).sum().backward()",
]  # fmt: skip


def toolchain() -> str:
    python = "{}.{}".format(*sys.version_info)
    processor = f"{platform.machine()} {INSTRUCTION_SET}"
    return f"{processor}, {rushlight._C._compiler()}, Python {python}"


def is_counted(function: str) -> bool:
    library = Path(function.rpartition(" [")[2]).name
    return library.startswith(("_C.", "libc.", "libm.", "libstdc++.", "ld-"))


def count() -> dict[str, int]:
    # The counted process inherits this, and refuses to start on a processor that lacks it.
    os.environ["RUSHLIGHT_ISA"] = INSTRUCTION_SET
    profiles = count_instructions([Job(call, SETUP, RUNS) for call in CALLS])
    return {
        call: round(profile.exclusive.filter(is_counted).sum() / RUNS)
        for call, profile in zip(CALLS, profiles, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="make these counts the budget")
    budgets, updating, counts = (
        json.loads(BUDGETS.read_bytes()),
        parser.parse_args().update,
        count(),
    )
    if updating:
        budgets[toolchain()] = counts
        BUDGETS.write_text(json.dumps(budgets, indent=2) + "\n")
    budget = budgets.get(toolchain())
    for call, spent in counts.items():
        print(
            f"{call:40}{spent:7}"
            + (f"{spent / budget[call] - 1:+9.1%}" if budget and call in budget else "")
        )
    if budget is None:
        print(f"There is no budget for {toolchain()}; --update adds one.")
    elif over := [
        call for call in CALLS if counts[call] > budget.get(call, 0) * (1 + ALLOWED_RISE)
    ]:
        sys.exit(f"Over the budget for {toolchain()}: {'; '.join(over)}")


if __name__ == "__main__":
    main()

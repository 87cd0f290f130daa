"""A clean run under a sanitizer means something only if it would have seen a fault."""

import subprocess
import sys

import pytest
from support.isolation import SANITIZER

# The sanitizers watch the C library's memset, which ctypes calls without the GIL.
PRELUDE = "import threading, rushlight as torch; from ctypes import memset; x = torch.ones(4)\n"
RACE = """
x = torch.ones(1 << 20); address = x.data_ptr(); done = False
def write():
    while not done: memset(address, 0, 4 << 20)
threading.Thread(target=write).start()
for _ in range(200): x.sum()
done = True
"""


@pytest.mark.parametrize(
    ("sanitizer", "fault", "report"),
    [
        ("address", "memset(x.data_ptr(), 0, 17)", "heap-buffer-overflow"),
        ("address", "p = x.data_ptr(); del x; memset(p, 0, 4)", "heap-use-after-free"),
        ("address", "p = id(x); del x; memset(p, 0, 4)", "heap-use-after-free"),
        ("thread", RACE, "data race"),
    ],
    ids=["past the elements", "freed elements", "freed tensor", "race with a kernel"],
)
def test_a_planted_fault_is_reported(sanitizer, fault, report):
    if sanitizer != SANITIZER:
        pytest.skip(f"needs the {sanitizer} sanitizer")
    done = subprocess.run([sys.executable, "-c", PRELUDE + fault], capture_output=True, text=True)
    assert done.returncode != 0
    assert report in done.stderr

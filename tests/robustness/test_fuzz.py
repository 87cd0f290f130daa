import re
import subprocess
import sys
from pathlib import Path


def test_a_short_run_of_the_fuzzer_finds_nothing():
    fuzzer = Path(__file__).with_name("fuzz.py")
    done = subprocess.run(
        [sys.executable, fuzzer, "--calls", "10000"], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    # Calls that are all refused would reach no kernel.
    assert int(re.search(r"(\d+) accepted", done.stdout)[1]) > 3000

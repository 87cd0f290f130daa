"""Running tests again on the instruction sets below the one in use."""

import os
import subprocess
import sys

import pytest

import rushlight

NAMES = ["baseline", "avx2", "avx512"]
NARROWER = NAMES[: NAMES.index(rushlight._C._instruction_set())]

every_narrower_set = pytest.mark.parametrize("instruction_set", NARROWER)


def assert_tests_pass_on(instruction_set, paths, chosen):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen]
    done = subprocess.run(
        [*command, *map(str, paths)],
        env=os.environ | {"RUSHLIGHT_ISA": instruction_set},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout

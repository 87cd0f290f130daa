"""Builds the C++ tests as an extension, and runs each."""

import re
from pathlib import Path

import pytest

from rushlight.utils import cpp_extension

HERE = Path(__file__).parent
NAMES = [
    name
    for path in sorted(HERE.glob("*_test.h"))
    for name in re.findall(r"^TEST\((\w+)\)", path.read_text(), re.MULTILINE)
]


@pytest.fixture(scope="module")
def cpp_tests():
    return cpp_extension.load(
        "cpp_tests", [HERE / "main.cpp"], ["-O1", "-Wall", "-Wextra", "-Werror"]
    )


@pytest.mark.parametrize("name", NAMES)
def test_cpp(cpp_tests, name):
    cpp_tests.run(name)

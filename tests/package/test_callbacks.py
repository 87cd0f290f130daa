"""The table of what the core and the lower layers call in Python is complete, and all resolves."""

import re
from pathlib import Path

import pytest

import rushlight
from rushlight._loading import callbacks

CSRC = Path(__file__).parents[2] / "csrc"


def native_sources():
    paths = [*CSRC.rglob("*.cpp"), *CSRC.rglob("*.h")]
    if not paths:
        pytest.skip("needs the C++ sources")
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


@pytest.mark.parametrize("name", callbacks.SOURCES)
def test_each_name_resolves(name):
    assert callable(getattr(callbacks, name))


def test_no_name_is_listed_twice():
    assert len(callbacks.SOURCES) == len(" ".join(callbacks.CALLBACKS.values()).split())


def test_the_table_has_exactly_what_is_called():
    declarations = re.findall(r"static Callback ([^;]*);", "".join(native_sources().values()))
    called = set(re.findall(r'"(\w+)"', "".join(declarations)))
    for path in Path(rushlight.__file__).parent.rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        if re.search(r"_loading import .*\bcallbacks\b", text):
            called |= set(re.findall(r"\b_?callbacks\.(\w+)\(", text))
    assert called == set(callbacks.SOURCES)


def test_the_core_reaches_the_package_only_through_the_table():
    direct = re.compile(r'Imported\b[^;]*"rushlight')
    assert [name for name, text in native_sources().items() if direct.search(text)] == [
        "callback.h"
    ]

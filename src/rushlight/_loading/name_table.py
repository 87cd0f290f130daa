"""Reads the table of PyTorch 2.13's modules and names, which tools/list_pytorch_names.py writes.

The first line gives each module and its row's offset past that line, with a dot for a package.
A row is the module's name and its groups, between tabs. A group is a kind and its entries:

    function f                      constant n=3
    class C,CONSTANT,...            enum E,MEMBER=value,...
    error E=BuiltinBase             from:other.module name here=there a_module=

The other kinds are annotation, label, module, object, protocol, setting and typevar.
"""

from __future__ import annotations

import os
from io import BufferedReader, FileIO

_PATH = os.path.join(os.path.dirname(__file__), "pytorch_names.txt")

# The kind of a name, and what follows the name in its entry.
Entry = tuple[str, str]

_offsets: dict[str, str] = {}
_rows: dict[str, dict[str, Entry]] = {}


def _open() -> BufferedReader:
    # The built-in `open` is gone by the time the last finalisers run.
    return BufferedReader(FileIO(_PATH))


def _offset(module: str) -> str | None:
    """The index's entry for a module, by our name for it or PyTorch's."""
    if not _offsets:
        with _open() as file:
            words = file.readline().decode().split()
        _offsets.update(zip(words[::2], words[1::2], strict=True))
    return _offsets.get("torch" + module.removeprefix("torch").removeprefix("rushlight"))


def has_module(module: str) -> bool:
    return _offset(module) is not None


def is_package(module: str) -> bool:
    return (_offset(module) or "").endswith(".")


def read_row(module: str, skipped_kinds: tuple[str, ...] = ()) -> dict[str, Entry]:
    """The entries of a module that PyTorch has."""
    offset = _offset(module)
    assert offset is not None
    with _open() as file:
        file.seek(len(file.readline()) + int(offset.rstrip(".")))
        groups = file.readline().decode().rstrip().split("\t")[1:]
    row = {}
    for kind, *entries in (each.split() for each in groups if not each.startswith(skipped_kinds)):
        separator = "," if kind in ("class", "enum") else "="
        for entry in entries:
            name, has_detail, detail = entry.partition(separator)
            row[name] = kind, detail if has_detail or separator == "," else name
    return row


def names_in(module: str) -> dict[str, Entry]:
    """`read_row`, once for each module."""
    if module not in _rows:
        _rows[module] = read_row(module)
    return _rows[module]

"""Reads the table of PyTorch 2.13's modules and names, which tools/list_pytorch_names.py writes.

The first line gives the offset of each module's row. A row is the module's name and its groups,
between tabs. A group is a kind and its entries, between spaces:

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

_index = b""
_rows: dict[str, dict[str, Entry]] = {}


def _open() -> BufferedReader:
    # The built-in `open` is gone by the time the last finalisers run.
    return BufferedReader(FileIO(_PATH))


def _find(module: str, ending: str) -> int:
    """Where the index has this name, of ours or PyTorch's, with this ending. Negative if not."""
    global _index
    if not _index:
        with _open() as file:
            _index = file.readline()
    name = module.removeprefix("torch").removeprefix("rushlight")
    return _index.find(f" torch{name}{ending}".encode(errors="replace"))


def has_module(module: str) -> bool:
    return _find(module, "=") >= 0


def is_package(module: str) -> bool:
    return _find(module, ".") >= 0


def names_in(module: str) -> dict[str, Entry]:
    """The entries of a module that PyTorch has."""
    if module not in _rows:
        start = _find(module, "=") + 1
        offset = int(_index[start : _index.index(b" ", start)].partition(b"=")[2])
        with _open() as file:
            file.seek(len(_index) + offset)
            groups = file.readline().decode().rstrip().split("\t")[1:]
        row = {}
        for kind, *entries in map(str.split, groups):
            separator = "," if kind in ("class", "enum") else "="
            for entry in entries:
                name, has_detail, detail = entry.partition(separator)
                row[name] = kind, detail if has_detail or separator == "," else name
        _rows[module] = row
    return _rows[module]

"""Finds and parses the code that `--check` reads: scripts, notebooks, folders and packages."""

from __future__ import annotations

import ast
import importlib.util
import json
import os
import re
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path

_SUFFIXES = ".py", ".ipynb"
# IPython's additions: magics, shell commands and requests for help.
_TIMED = re.compile(r"^([ \t]*)%time(?:it)?(?: +-[nr] *\d+| +-[oqtc])* +", re.MULTILINE)
_COMMAND = re.compile(
    r"^([ \t]*)(?:(?:\w+ *= *)?(?:%[%\w]|![^=]|\?)(?:.*\\\n)*.*|[\w.]+\?+ *)$", re.MULTILINE
)
_PYTHON_CELL_MAGICS = "%%time", "%%capture", "%%prun"


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, children, names in os.walk(folder, onerror=_raise):
        # Other people's code, and old copies of notebooks.
        children[:] = sorted(
            child
            for child in children
            if not child.startswith(".") and not Path(parent, child, "pyvenv.cfg").exists()
        )
        visible = (name for name in sorted(names) if not name.startswith("."))
        yield from (Path(parent, name) for name in visible if name.endswith(_SUFFIXES))


def _raise(error: OSError) -> None:
    raise error


def _installed(name: str) -> list[Path]:
    """Where a module is, without importing it or its parents."""
    top, *inner = parts = name.replace("-", "_").split(".")
    spec = importlib.util.find_spec(top) if all(map(str.isidentifier, parts)) else None
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        origin = spec.origin or ""
        return [Path(origin)] if origin.endswith(".py") and not inner else []
    places = [Path(folder, *inner) for folder in spec.submodule_search_locations]
    return [path for place in places for path in (place, place.with_suffix(".py")) if path.exists()]


def find_files(target: str) -> list[Path]:
    """The files of a path, or of an installed module."""
    places = [Path(target)] if os.path.exists(target) else _installed(target)
    if not places:
        raise FileNotFoundError(f"no file, directory or package is named {target!r}")
    files = [path for place in places for path in (_files_in(place) if place.is_dir() else [place])]
    if not files:
        raise FileNotFoundError(f"there are no scripts or notebooks in {target!r}")
    return files


def _parse(source: str | bytes, label: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source, label)


def _parse_cell(source: str, label: str) -> ast.Module:
    source = textwrap.dedent(source)
    if source.lstrip().startswith("%%") and not source.lstrip().startswith(_PYTHON_CELL_MAGICS):
        return _parse("", label)
    try:
        return _parse(source, label)
    except SyntaxError:
        # A command's continuation lines are kept as empty ones, for the line numbers' sake.
        python = _COMMAND.sub(
            lambda command: f"{command[1]}pass" + "\n" * command[0].count("\n"),
            _TIMED.sub(r"\1", source),
        )
        return _parse(python, label)


def _code_cells(path: Path) -> Iterator[tuple[str, str]]:
    match json.loads(path.read_bytes()):
        case {"cells": list(cells)}:
            for number, cell in enumerate(cells, 1):
                match cell:
                    case {"cell_type": "code", "source": str() | list() as text}:
                        yield f"{path}:cell {number}", "".join(map(str, text))
        case _:
            raise ValueError("it is not a notebook of format 4")


def parse_file(path: Path) -> tuple[dict[str, ast.Module], list[str]]:
    """The parts of a file that share their globals, by label, and what could not be read."""
    trees, faults, label = {}, [], str(path)
    errors = OSError, SyntaxError, ValueError, RecursionError, MemoryError
    try:
        if path.suffix != ".ipynb":
            return {label: _parse(path.read_bytes(), label)}, []
        cells = list(_code_cells(path))
    except errors as error:
        return {}, [f"{label} cannot be read as Python: {error}"]
    for label, source in cells:
        try:
            trees[label] = _parse_cell(source, label)
        except errors as error:
            faults.append(f"{label} cannot be read as Python: {error}")
    return trees, faults

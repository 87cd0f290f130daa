"""Finds and parses the code that `--check` reads: scripts, notebooks, folders and packages."""

from __future__ import annotations

import ast
import importlib.util
import json
import os
from collections.abc import Iterator
from pathlib import Path

from .ipython_syntax import parse_cell, parse_script

_SUFFIXES = ".py", ".pyw", ".ipy", ".ipynb"


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, children, names in os.walk(folder, onerror=_raise):
        # Other people's code, and old copies of notebooks.
        children[:] = sorted(
            child
            for child in children
            if not child.startswith(".") and not Path(parent, child, "pyvenv.cfg").exists()
        )
        visible = (name for name in sorted(names) if not name.startswith("."))
        yield from (Path(parent, name) for name in visible if name.lower().endswith(_SUFFIXES))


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


def _text_of(script: Path) -> str:
    try:
        return importlib.util.decode_source(script.read_bytes())
    except (SyntaxError, UnicodeError) as error:
        raise ValueError(f"{error}; save it as UTF-8, or declare its encoding") from None


def _cells(notebook: object) -> list[object]:
    match notebook:
        case {"cells": list(cells)}:
            return cells
        case {"worksheets": list(sheets)}:
            return [cell for sheet in sheets for cell in _cells(sheet)]
    raise ValueError("it is not a notebook")


def _is_in_another_language(notebook: object) -> bool:
    match notebook:
        case {"metadata": {"kernelspec": {"language": str(name)}}} if name:
            return "python" not in name.lower()
    return False


def _code_of(cell: object) -> str:
    match cell:
        case {"cell_type": "code", "source": str(text)} | {"cell_type": "code", "input": str(text)}:
            return text
        case {"cell_type": "code", "source": list(pieces)}:
            return "".join(map(str, pieces))
        case {"cell_type": "code", "input": list(lines)}:
            # Before format 4, lines were saved with their ends or without.
            return "\n".join(str(line).removesuffix("\n") for line in lines)
        case {"cell_type": "markdown" | "raw" | "heading" | "html" | "plaintext"}:
            return ""
    raise ValueError("it has an unknown type or no source")


def parse_file(path: Path) -> tuple[dict[str, ast.Module], list[str]]:
    """The parts of a file that share their globals, by label, and what could not be read."""
    trees, faults = {}, []
    errors = OSError, SyntaxError, ValueError, RecursionError, MemoryError
    try:
        if path.suffix.lower() != ".ipynb":
            return {str(path): parse_script(_text_of(path))}, []
        cells = _cells(notebook := json.loads(path.read_bytes()))
    except json.JSONDecodeError as error:
        return {}, [f"{path} cannot be read, since a notebook must be JSON: {error}"]
    except errors as error:
        return {}, [f"{path} cannot be read: {error}"]
    for number, cell in enumerate(cells, 1):
        label = f"{path}:cell {number}"
        try:
            trees[label] = parse_cell(_code_of(cell))
        except errors as error:
            faults.append(f"{label} cannot be read: {error}")
    return trees, [] if _is_in_another_language(notebook) else faults

"""Finds the PyTorch names that source code uses and Rushlight lacks, without running the code."""

from __future__ import annotations

import ast
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import rushlight

_MISSING = object()


def _first_missing(dotted: str) -> str | None:
    """The shortest prefix of a name under `torch` that does not exist."""
    owner: object = rushlight
    parts = dotted.split(".")
    for depth, part in enumerate(parts[1:], 2):
        found = getattr(owner, part, _MISSING)
        if found is _MISSING and isinstance(owner, ModuleType):
            try:
                found = importlib.import_module(".".join(["rushlight", *parts[1:depth]]))
            except ImportError:
                found = _MISSING
        if found is _MISSING:
            return ".".join(parts[:depth])
        owner = found
    return None


def _imports(tree: ast.AST) -> Iterator[tuple[int, str, str, str]]:
    """For each import: its line, the name imported, the name bound, and what that then means."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield (
                    node.lineno,
                    alias.name,
                    alias.asname or top,
                    alias.name if alias.asname else top,
                )
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            for alias in node.names:
                name = f"{node.module}.{alias.name}".removesuffix(".*")
                yield node.lineno, name, alias.asname or alias.name, name


def _uses(tree: ast.AST) -> Iterator[tuple[int, str]]:
    imports = [row for row in _imports(tree) if row[1].partition(".")[0] == "torch"]
    yield from ((line, name) for line, name, _, _ in imports)
    meanings = {bound: meaning for _, _, bound, meaning in imports}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            root: ast.expr = node
            path: list[str] = []
            while isinstance(root, ast.Attribute):
                path.insert(0, root.attr)
                root = root.value
            if isinstance(root, ast.Name) and root.id in meanings:
                yield node.lineno, ".".join([meanings[root.id], *path])


def _sources(target: str) -> list[Path]:
    """A file, a directory, or an installed top-level module, which is not imported."""
    places = [Path(target)]
    if not places[0].exists() and target.isidentifier():
        places = [Path(entry, name) for entry in sys.path for name in (target, f"{target}.py")]
    place = next((place for place in places if place.exists()), None)
    if place is None:
        raise FileNotFoundError(f"no file, directory or package is named {target!r}")
    return sorted(place.rglob("*.py")) if place.is_dir() else [place]


def check(targets: list[str]) -> int:
    """Print each missing name with its first use. The status is 1 for those, 2 for bad input."""
    missing: dict[str, str] = {}
    files, unreadable = 0, False
    for target in targets:
        try:
            paths = _sources(target)
        except OSError as error:
            print(error, file=sys.stderr)
            return 2
        for path in paths:
            try:
                tree = ast.parse(path.read_bytes(), str(path))
            except (OSError, SyntaxError, ValueError, RecursionError, MemoryError) as error:
                print(f"{path} cannot be read as Python: {error}", file=sys.stderr)
                unreadable = True
                continue
            files += 1
            for line, name in sorted(_uses(tree)):
                if absent := _first_missing(name):
                    missing.setdefault(absent, f"{path}:{line}")
    for name, place in sorted(missing.items()):
        print(f"{place}: {name}")
    print(
        f"Missing names: {len(missing)}. Files read: {files}. Methods of objects are not checked."
    )
    return 2 if unreadable else int(bool(missing))

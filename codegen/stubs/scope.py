"""Where the names in a module's annotations come from, read from its source."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple


class Origin(NamedTuple):
    module: str
    name: str | None  # None for the module itself


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.If):
            yield from _statements(statement.body)
        else:
            yield statement


def names_defined_by(statement: ast.stmt) -> list[str]:
    """What a `def`, a `class` or an assignment binds."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign):
        return [target.id for target in statement.targets if isinstance(target, ast.Name)]
    if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
        return [statement.target.id]
    return []


class Scope:
    """A module's top level as a type checker sees it, and so with `if TYPE_CHECKING:` taken."""

    def __init__(self, module: str, path: Path) -> None:
        self.module = module
        self.body = ast.parse(path.read_text(encoding="utf-8"), path).body
        self.imported: dict[str, Origin] = {}
        self.defined: set[str] = set()
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        for statement in _statements(self.body):
            self.defined.update(names_defined_by(statement))
            if isinstance(statement, ast.Import):
                for alias in statement.names:
                    self.imported[alias.asname or alias.name] = Origin(alias.name, None)
            elif isinstance(statement, ast.ImportFrom):
                source = resolve_name("." * statement.level + (statement.module or ""), package)
                for alias in statement.names:
                    self.imported[alias.asname or alias.name] = Origin(source, alias.name)

    def origin(self, name: str) -> Origin:
        """Where `name` is defined, or imported from."""
        if name in self.imported:
            return self.imported[name]
        return Origin(self.module if name in self.defined else "builtins", name)

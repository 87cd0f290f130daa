"""Stubs that tell a type checker that `torch` and `torch.*` are this package's modules."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path

from .._loading import name_table

_PACKAGE = Path(__file__).parent.parent


def _names_bound(body: list[ast.stmt]) -> Iterator[str]:
    for statement in body:
        match statement:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.AnnAssign(target=ast.Name(id=name)):
                yield name
            case ast.Assign(targets=targets):
                for target in targets:
                    parts = target.elts if isinstance(target, ast.Tuple) else [target]
                    yield from (part.id for part in parts if isinstance(part, ast.Name))
            case ast.ImportFrom(module=module, level=level, names=aliases):
                if level or str(module).partition(".")[0] == "rushlight":
                    yield from (alias.asname or alias.name for alias in aliases)
            case ast.If(body=inner):
                yield from _names_bound(inner)


def torch_stubs() -> dict[str, str]:
    """The text of each file, by its path in the directory that holds `torch`."""
    files = {"torch/py.typed": ""}
    # A module's stub comes last, and so replaces its source.
    for path in [*sorted(_PACKAGE.rglob("*.py")), *sorted(_PACKAGE.glob("*.pyi"))]:
        parts = path.relative_to(_PACKAGE).with_suffix("").parts
        module = ".".join(["rushlight", *parts]).removesuffix(".__init__")
        if parts[0].startswith("_") and not name_table.has_module(module):
            continue
        # The star alone would miss names such as `_BatchNorm`, which programs do import.
        names = set(_names_bound(ast.parse(path.read_bytes()).body)) - {"*", "__all__"}
        imported = ["*", *(f"{name} as {name}" for name in sorted(names))]
        text = "".join(f"from {module} import {name}\n" for name in imported)
        files[f"torch/{'/'.join(parts)}.pyi"] = text
    return files

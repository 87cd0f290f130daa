"""Top-level functions whose modules are too heavy to load with the package."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def save(obj: object, f: Any, *args: Any, **options: Any) -> None:
    """Write `obj` to a path or a binary file as a checkpoint. See `serialization.save`."""
    from .. import serialization

    serialization.save(obj, f, *args, **options)


def load(f: Any, *args: Any, **options: Any) -> Any:
    """Read a checkpoint from a path or a binary file. See `serialization.load`."""
    from .. import serialization

    return serialization.load(f, *args, **options)


def compile(model: Any = None, **options: Any) -> Any:
    """`model` itself, which runs eagerly. See `compiler.compile`."""
    from .. import compiler

    return compiler.compile(model, **options)

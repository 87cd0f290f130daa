"""Modules such as `_dynamo.config`, whose settings tune a compiler that Rushlight does not use.

They start with PyTorch's defaults, and keep what they are set to.
"""

from __future__ import annotations

from ast import literal_eval
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from .._loading.name_table import Entry


def add_settings(namespace: dict[str, Any], entries: Mapping[str, Entry]) -> None:
    """Fill a module's globals. What a program has already set there stays."""
    paths = [path for path, (kind, _) in entries.items() if kind == "setting"]

    def place_of(path: str) -> tuple[dict[str, Any], str]:
        if path not in paths:
            raise AttributeError(f"{namespace['__name__']}.{path} does not exist")
        *groups, name = path.split(".")
        owner = namespace
        for group in groups:
            owner = vars(owner.setdefault(group, SimpleNamespace()))
        return owner, name

    def get_config_copy() -> dict[str, Any]:
        """Each setting, by its dotted name."""
        return {path: dict.get(*place_of(path)) for path in paths}

    def load_config(settings: Mapping[str, Any]) -> None:
        """Set these settings."""
        places = {path: place_of(path) for path in settings}
        for path, (owner, name) in places.items():
            owner[name] = settings[path]

    @contextmanager
    def patch(first: Any = None, second: Any = None, /, **more: Any) -> Iterator[None]:
        """Change settings for a block or a function: a name and a value, a dict, or keywords."""
        changes = ({first: second} if isinstance(first, str) else dict(first or {})) | more
        before = {path: dict.get(*place_of(path)) for path in changes}
        load_config(changes)
        try:
            yield
        finally:
            load_config(before)

    for path in paths:
        owner, name = place_of(path)
        owner.setdefault(name, literal_eval(entries[path][1]))
    namespace.update(get_config_copy=get_config_copy, load_config=load_config, patch=patch)

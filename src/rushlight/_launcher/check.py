"""Finds the PyTorch names that source code uses and Rushlight lacks, without running the code."""

from __future__ import annotations

import functools
import importlib
import sys
from types import ModuleType

import rushlight

from .._compat.absent import is_unusable
from .._loading.lazy_modules import TableLoader
from .._loading.name_table import has_module
from .sources import find_files, parse_file
from .uses import torch_names_used

_MISSING = object()


@functools.cache
def _find_lack(dotted: str) -> str | None:
    """The shortest prefix of a name under `torch` that cannot be used, and why if it exists."""
    found: object = rushlight
    parts = dotted.split(".")
    for depth, part in enumerate(parts[1:], 2):
        # Such as `version.cuda`, which is a string in other builds.
        if found is None:
            break
        name = ".".join(parts[:depth])
        owner, found = found, getattr(found, part, _MISSING)
        if found is _MISSING and isinstance(owner, ModuleType):
            try:
                found = importlib.import_module("rushlight" + name.removeprefix("torch"))
            except ImportError as error:
                if error.name and not error.name.startswith("rushlight"):
                    return f"{name} needs the {error.name} package"
        if found is _MISSING:
            return name
        if not isinstance(found, ModuleType) and is_unusable(found):
            return f"{name} exists, but raises when it is used"
    return None


def _is_only_listed(dotted: str) -> bool:
    """Whether this is a module of which Rushlight has nothing but the names."""
    name = "rushlight" + dotted.removeprefix("torch")
    return has_module(name) and isinstance(importlib.import_module(name).__loader__, TableLoader)


def check(targets: list[str]) -> int:
    """Print each missing name with its first use. The status is 1 for those, 2 for bad input."""
    try:
        paths = dict.fromkeys(path for target in targets for path in find_files(target))
    except (OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 2
    missing: dict[str, str] = {}
    files, unreadable = 0, False
    for path in paths:
        trees, faults = parse_file(path)
        for fault in faults:
            print(fault, file=sys.stderr)
        files += not faults
        unreadable |= bool(faults)
        uses = list(torch_names_used(trees))
        entered = {used.rpartition(".")[0] for _, used in uses}
        for place, used in uses:
            if lack := _find_lack(used):
                missing.setdefault(lack, place)
            elif _is_only_listed(used) and not any(f"{e}.".startswith(f"{used}.") for e in entered):
                missing.setdefault(f"{used} imports, but is not implemented", place)
    for lack, place in sorted(missing.items()):
        print(f"{place}: {lack}")
    print(f"Missing names: {len(missing)}. Files read: {files}. Most methods cannot be checked.")
    return 2 if unreadable else int(bool(missing))

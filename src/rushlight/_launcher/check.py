"""Finds the PyTorch names that source code uses and Rushlight lacks, without running the code."""

from __future__ import annotations

import functools
import importlib
import sys
from types import ModuleType

import rushlight

from .._compat.absent import is_unusable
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
        if is_unusable(found):
            return f"{name} exists, but raises when it is used"
    return None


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
        for place, used in torch_names_used(trees):
            if lack := _find_lack(used):
                missing.setdefault(lack, place)
    for lack, place in sorted(missing.items()):
        print(f"{place}: {lack}")
    print(f"Missing names: {len(missing)}. Files read: {files}. Most methods cannot be checked.")
    return 2 if unreadable else int(bool(missing))

"""Finds the PyTorch names that source code uses and Rushlight lacks, without running the code."""

from __future__ import annotations

import functools
import importlib
import sys
from types import ModuleType

import rushlight

from .. import _absent
from .sources import find_files, parse_file
from .uses import torch_names_used

_MISSING = object()
_REFUSAL = _absent.refusing("", RuntimeError).__code__


@functools.cache
def _look_up(dotted: str) -> tuple[str, object]:
    """What a name under `torch` stands for, or else its shortest prefix that does not exist."""
    found: object = rushlight
    parts = dotted.split(".")
    for depth, part in enumerate(parts[1:], 2):
        # Such as `version.cuda`, which is a string in other builds.
        if found is None:
            break
        owner, found = found, getattr(found, part, _MISSING)
        if found is _MISSING and isinstance(owner, ModuleType):
            try:
                found = importlib.import_module(".".join(["rushlight", *parts[1:depth]]))
            except ImportError:
                found = _MISSING
        if found is _MISSING:
            return ".".join(parts[:depth]), found
    return dotted, found


def check(targets: list[str]) -> int:
    """Print each missing name with its first use. The status is 1 for those, 2 for bad input."""
    try:
        paths = dict.fromkeys(path for target in targets for path in find_files(target))
    except (OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 2
    missing: dict[str, str] = {}
    refused: dict[str, str] = {}
    files, unreadable = 0, False
    for path in paths:
        trees, faults = parse_file(path)
        for fault in faults:
            print(fault, file=sys.stderr)
        files += not faults
        unreadable |= bool(faults)
        for place, used in torch_names_used(trees):
            name, found = _look_up(used)
            if found is _MISSING:
                missing.setdefault(name, place)
            elif getattr(found, "__code__", None) is _REFUSAL:
                refused.setdefault(name, place)
    for name, place in sorted(missing.items()):
        print(f"{place}: {name}")
    for name, place in sorted(refused.items()):
        print(f"{place}: {name} exists, but raises if it is called")
    print(f"Missing names: {len(missing)}. Files read: {files}. Most methods cannot be checked.")
    return 2 if unreadable else int(bool(missing))

"""Names for nodes and for the objects that they refer to, and dotted paths to attributes."""

from __future__ import annotations

import builtins
import functools
import keyword
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, TypeGuard

import rushlight as torch

_AVOIDED = frozenset({*keyword.kwlist, *dir(builtins), "torch", "device", "inf", "nan"})
_SUBMODULES = ("nn.functional", "linalg", "fft", "special")


def is_identifier(text: object) -> TypeGuard[str]:
    """Whether Python's parser reads `text` as exactly this name."""
    return (
        type(text) is str
        and text.isidentifier()
        and not keyword.iskeyword(text)
        and text != "__debug__"
        and unicodedata.is_normalized("NFKC", text)
    )


class _Namespace:
    """Turns any text into an identifier that it has not given out before."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._last_suffix: dict[str, int] = {}

    def create_name(self, candidate: str, obj: object = None) -> str:
        """`candidate` if it is free, and otherwise with the next free number as a suffix."""
        name = re.sub(r"\W+", "_", candidate, flags=re.ASCII)
        if not name or name[0].isdigit():
            name = f"_{name}"
        numbered = re.fullmatch(r"(.+)_(\d{1,9})", name)
        stem = numbered[1] if numbered else name
        suffix = int(numbered[2]) if numbered else 0
        while name in self.taken or name in _AVOIDED:
            suffix = self._last_suffix[stem] = max(suffix, self._last_suffix.get(stem, 0)) + 1
            name = f"{stem}_{suffix}"
        self.taken.add(name)
        return name


def _suggested_name(target: Any) -> str:
    """What a node with this target is called, before it is made unique."""
    if callable(target):
        name = getattr(target, "__name__", type(target).__name__)
        path = _library_path(target) or ""
        if path.startswith(("linalg.", "fft.", "special.")):
            name = path
    else:
        name = target[2:-2] if re.fullmatch(r"__.+__", target) else target
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _fetch(root: Any, path: str) -> Any:
    """The attribute of `root` at a dotted path."""
    return functools.reduce(getattr, path.split("."), root)


def _library_path(value: Any) -> str | None:
    """Where `value` is beneath the top module, such as "nn.functional.relu"."""
    is_constant = isinstance(value, torch.dtype | torch.layout | torch.memory_format)
    name = str(value).rpartition(".")[2] if is_constant else getattr(value, "__name__", None)
    if not is_identifier(name):
        return None
    if vars(torch).get(name) is value:
        return name
    for owner in (*_SUBMODULES, "Tensor"):
        if getattr(_fetch(torch, owner), name, None) is value:
            return f"{owner}.{name}"
    return None


def _qualified_name(value: Any) -> str:
    """The name of a function or class as a reader would import it."""
    if path := _library_path(value):
        return f"torch.{path}"
    module = getattr(value, "__module__", None)
    name = getattr(value, "__name__", type(value).__name__)
    return f"{'operator' if module == '_operator' else module}.{name}" if module else name

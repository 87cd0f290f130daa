"""Sets of dispatch keys, which libraries use to turn autocast off inside an operator."""

from __future__ import annotations

import sys

__all__ = ["DispatchKeySet", "_ExcludeDispatchKeyGuard"]


class DispatchKeySet:
    """An immutable set of `DispatchKey`s, which starts with one."""

    _keys: frozenset[object]

    def __init__(self, key: object) -> None:
        self._keys = key._keys if isinstance(key, DispatchKeySet) else frozenset({key})

    def _of(self, keys: frozenset[object]) -> DispatchKeySet:
        made = DispatchKeySet(self)
        made._keys = keys
        return made

    def __or__(self, other: DispatchKeySet) -> DispatchKeySet:
        return self._of(self._keys | other._keys)

    def __and__(self, other: DispatchKeySet) -> DispatchKeySet:
        return self._of(self._keys & other._keys)

    def __sub__(self, other: DispatchKeySet) -> DispatchKeySet:
        return self._of(self._keys - other._keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DispatchKeySet) and self._keys == other._keys

    def __hash__(self) -> int:
        return hash(self._keys)

    def has(self, key: object) -> bool:
        """Whether `key` is in the set."""
        return key in self._keys

    def add(self, key: object) -> DispatchKeySet:
        """The set with `key`."""
        return self | DispatchKeySet(key)

    def remove(self, key: object) -> DispatchKeySet:
        """The set without `key`."""
        return self - DispatchKeySet(key)


class _ExcludeDispatchKeyGuard:
    """A block without these keys. Only those of autocast have a counterpart here."""

    def __init__(self, keys: DispatchKeySet) -> None:
        names = {str(key).rpartition(".")[2] for key in keys._keys}
        if others := sorted(name for name in names if not name.startswith("Autocast")):
            raise NotImplementedError(f"Rushlight has no dispatcher from which to exclude {others}")
        package = sys.modules["rushlight"]
        self._blocks = [package.autocast("cpu", enabled=False)] if "AutocastCPU" in names else []

    def __enter__(self) -> None:
        for block in self._blocks:
            block.__enter__()

    def __exit__(self, *exception: object) -> None:
        for block in self._blocks:
            block.__exit__(*exception)

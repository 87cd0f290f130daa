"""The release of PyTorch whose API Rushlight matches."""

from __future__ import annotations

# How each label ranks against the end of a version: 1.0.dev1 < 1.0a1 < 1.0 < 1.0.post1.
_STAGES = {"dev": -4, "a": -3, "b": -2, "rc": -1, "post": 1}
_END = (0, 0)
_DIGITS = "0123456789"


def _sort_key(version: object) -> tuple[list[int], list[tuple[int, int]]] | None:
    """The release's numbers and the numbered labels after them, or None if it is no version."""
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    text = text.partition("+")[0].removeprefix("v")
    rest = text.lstrip(_DIGITS + ".")
    release = text.removesuffix(rest).removesuffix(".").split(".")
    labels = [(label.rstrip(_DIGITS), label) for label in rest.split(".")] if rest else []
    if not all(part.isdecimal() for part in release) or any(s not in _STAGES for s, _ in labels):
        return None
    numbers = [int(part) for part in release]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    stages = [(_STAGES[stage], int(label.removeprefix(stage) or 0)) for stage, label in labels]
    return numbers, [*stages, _END]


class TorchVersion(str):
    """A string that compares as a version with strings, tuples and `packaging`'s versions."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __new__(cls, version: object = "", /) -> TorchVersion:
        return super().__new__(cls, version)

    def _compare(self, other: object, comparison: str) -> bool:
        own, theirs = _sort_key(self), _sort_key(other)
        if own is None or theirs is None:
            return getattr(str, comparison)(self, other)
        # Of two equal releases, one with a local label such as "+cpu" is the later.
        labels = str(self).partition("+")[2], str(other).partition("+")[2]
        return getattr((own, labels[0]), comparison)((theirs, labels[1]))

    def __eq__(self, other: object) -> bool:
        return self._compare(other, "__eq__")

    def __ne__(self, other: object) -> bool:
        return self._compare(other, "__ne__")

    def __lt__(self, other: object) -> bool:
        return self._compare(other, "__lt__")

    def __le__(self, other: object) -> bool:
        return self._compare(other, "__le__")

    def __gt__(self, other: object) -> bool:
        return self._compare(other, "__gt__")

    def __ge__(self, other: object) -> bool:
        return self._compare(other, "__ge__")


__version__ = TorchVersion("2.13.0+cpu")

"""The release of PyTorch whose API Rushlight matches."""

from __future__ import annotations


class TorchVersion(str):
    """A string that compares as a version with strings, tuples and `packaging`'s versions."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __new__(cls, version: object = "", /) -> TorchVersion:
        return super().__new__(cls, version)

    def _compare(self, other: object, comparison: str) -> bool:
        # Imported here to keep `import rushlight` light.
        from packaging.version import InvalidVersion, Version

        text = ".".join(map(str, other)) if isinstance(other, tuple | list) else str(other)
        try:
            return getattr(Version(self), comparison)(Version(text))
        except InvalidVersion:
            return getattr(str, comparison)(self, other)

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

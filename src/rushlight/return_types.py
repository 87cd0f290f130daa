"""The named tuples that operations such as `max` and `sort` return."""

from __future__ import annotations

from operator import itemgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _NamedResult(tuple):  # type: ignore[type-arg]
    """Built from one sequence, as a struct sequence is, and not from its fields."""

    __slots__ = ()
    __match_args__: tuple[str, ...]

    def __repr__(self) -> str:
        fields = ",\n".join(
            f"{name}={value!r}" for name, value in zip(self.__match_args__, self, strict=True)
        )
        return f"torch.return_types.{type(self).__name__}(\n{fields})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self).__name__, " ".join(self.__match_args__), tuple(self))


def _define(name: str, fields: str) -> Any:
    """The type `name`, made on first use. `fields` are separated by spaces."""
    if name not in _DEFINED:
        names = tuple(fields.split())
        members = {field: property(itemgetter(index)) for index, field in enumerate(names)}
        counts = dict.fromkeys(["n_fields", "n_sequence_fields"], len(names)) | {
            "n_unnamed_fields": 0
        }
        namespace = {"__slots__": (), "__match_args__": names, "__module__": __name__}
        _DEFINED[name] = type(name, (_NamedResult,), namespace | members | counts)
    return _DEFINED[name]


def _rebuild(name: str, fields: str, values: tuple[Any, ...]) -> Any:
    return _define(name, fields)(values)


_DEFINED: dict[str, type] = {}


def __getattr__(name: str) -> type:
    if name not in _DEFINED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _DEFINED[name]

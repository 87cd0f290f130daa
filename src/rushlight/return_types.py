"""The named tuples that operations such as `max` and `sort` return."""

from __future__ import annotations

from operator import itemgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, Self

# The types that can be looked up, as a pickle does, before their operation has run.
_NAMES_BY_FIELDS = {
    "values indices": "cummax cummin kthvalue max median min mode nanmedian sort topk",
    "min max": "aminmax",
    "mantissa exponent": "frexp",
    "hist bin_edges": "histogram histogramdd",
    "a tau": "geqrf",
    "L info": "linalg_cholesky_ex",
    "eigenvalues eigenvectors": "linalg_eig linalg_eigh",
    "inverse info": "linalg_inv_ex",
    "LD pivots": "linalg_ldl_factor",
    "LD pivots info": "linalg_ldl_factor_ex",
    "solution residuals rank singular_values": "linalg_lstsq",
    "P L U": "linalg_lu lu_unpack",
    "LU pivots": "linalg_lu_factor",
    "LU pivots info": "linalg_lu_factor_ex",
    "Q R": "linalg_qr qr",
    "sign logabsdet": "linalg_slogdet slogdet",
    "result info": "linalg_solve_ex",
    "U S Vh": "linalg_svd",
    "U S V": "svd",
    "solution cloned_coefficient": "triangular_solve",
}
_FIELDS = {name: fields for fields, names in _NAMES_BY_FIELDS.items() for name in names.split()}
_DEFINED: dict[str, type] = {}


class _NamedResult(tuple):  # type: ignore[type-arg]
    """Built from one sequence, as a struct sequence is, and not from its fields."""

    __slots__ = ()
    __match_args__: tuple[str, ...]

    def __new__(cls, sequence: Iterable[Any], unnamed_fields: object = None, /) -> Self:
        self = super().__new__(cls, sequence)
        if len(self) != len(cls.__match_args__):
            raise TypeError(f"{cls.__name__}() takes {cls.__match_args__}, not {len(self)} values")
        return self

    def __repr__(self) -> str:
        fields = ",\n".join(
            f"{name}={value!r}" for name, value in zip(self.__match_args__, self, strict=True)
        )
        return f"torch.return_types.{type(self).__name__}(\n{fields})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (tuple(self),)


def _define(name: str, fields: str) -> Any:
    """The type `name`, made on first use. `fields` are separated by spaces."""
    if name not in _DEFINED:
        names = tuple(fields.split())
        members = {field: property(itemgetter(index)) for index, field in enumerate(names)}
        counts = {"n_fields": len(names), "n_sequence_fields": len(names), "n_unnamed_fields": 0}
        namespace = {"__slots__": (), "__match_args__": names, "__module__": __name__}
        namespace["__doc__"] = f"What `{name}` returns: a tuple of {', '.join(names)}."
        _DEFINED.setdefault(name, type(name, (_NamedResult,), namespace | members | counts))
    return _DEFINED[name]


def __getattr__(name: str) -> type:
    if name not in _DEFINED and name not in _FIELDS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _DEFINED.get(name) or _define(name, _FIELDS[name])


def __dir__() -> list[str]:
    return sorted({*globals(), *_FIELDS, *_DEFINED})

# What `rushlight.return_types` has besides its tuples of tensors, which are generated.

from collections.abc import Iterable
from typing import Any, ClassVar, Self

from rushlight._C import Tensor

class _NamedResult:
    n_fields: ClassVar[int]
    n_sequence_fields: ClassVar[int]
    n_unnamed_fields: ClassVar[int]
    def __new__(cls, sequence: Iterable[Any], unnamed_fields: object = None, /) -> Self: ...

class histogramdd(_NamedResult, tuple[Tensor, tuple[Tensor, ...]]):
    __match_args__ = ("hist", "bin_edges")
    @property
    def hist(self) -> Tensor: ...
    @property
    def bin_edges(self) -> tuple[Tensor, ...]: ...

TYPE_CHECKING: bool
_FIELDS: dict[str, str]

def __dir__() -> list[str]: ...
def _define(name: str, fields: str) -> Any: ...

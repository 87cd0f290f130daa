"""The methods of `Size` that need not be native."""

from __future__ import annotations

import math
import operator

from .._C import Size
from .define import attach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import SupportsIndex


def numel(self: Size) -> int:
    """The number of elements in a tensor of this shape."""
    return int(math.prod(self))


def _repeated(self: Size, count: SupportsIndex) -> object:
    try:
        count = operator.index(count)
    except TypeError:
        return NotImplemented
    return Size(tuple(self) * count)


attach(
    Size,
    numel=numel,
    __repr__=lambda self: f"torch.Size({list(self)})",
    __reduce__=lambda self: (Size, (tuple(self),)),
    __mul__=_repeated,
    __rmul__=_repeated,
)

"""The methods of `Size` that need not be native."""

from __future__ import annotations

import math

from ._C import Size


def numel(self: Size) -> int:
    """The number of elements in a tensor of this shape."""
    return int(math.prod(self))


def _joined(first: object, second: object) -> object:
    if not (isinstance(first, tuple) and isinstance(second, tuple)):
        return NotImplemented
    return Size((*first, *second))


Size.numel = numel
Size.__repr__ = lambda self: f"torch.Size({list(self)})"
Size.__reduce__ = lambda self: (Size, (tuple(self),))
Size.__add__ = _joined
Size.__radd__ = lambda self, other: _joined(other, self)
Size.__mul__ = Size.__rmul__ = lambda self, count: Size(tuple(self) * count)

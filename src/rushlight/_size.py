"""The methods of `Size` that need not be native."""

from __future__ import annotations

import math

from ._C import Size


def numel(self: Size) -> int:
    """The number of elements in a tensor of this shape."""
    return int(math.prod(self))


def _sized(values: tuple[object, ...]) -> tuple[object, ...]:
    return Size(values) if all(isinstance(value, int) for value in values) else values  # type: ignore[no-any-return]


Size.numel = numel
Size.__repr__ = lambda self: f"torch.Size({list(self)})"
Size.__reduce__ = lambda self: (Size, (tuple(self),))
Size.__add__ = lambda self, other: (
    _sized((*self, *other)) if isinstance(other, tuple) else NotImplemented
)
Size.__radd__ = lambda self, other: (
    _sized((*other, *self)) if isinstance(other, tuple) else NotImplemented
)
Size.__mul__ = Size.__rmul__ = lambda self, count: Size(tuple(self) * count)

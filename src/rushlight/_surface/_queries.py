"""Questions about objects and dtypes."""

from __future__ import annotations

from .._C import Tensor


def is_tensor(obj: object, /) -> bool:
    """Whether `obj` is a Tensor or an instance of a subclass."""
    return isinstance(obj, Tensor)

"""The mark that subclasses of the tracer put on their methods."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

_Same = TypeVar("_Same")


def compatibility(is_backward_compatible: bool) -> Callable[[_Same], _Same]:
    """A decorator that tells readers whether an interface is stable. It changes nothing."""
    return lambda marked: marked

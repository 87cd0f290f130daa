"""Graph capture, which is absent. Code that is only prepared for it still runs."""

from __future__ import annotations

from typing import TypeVar

from ._compat.absent import Absent, refusing

__all__ = ["GraphModule", "Proxy", "symbolic_trace", "wrap"]

_Same = TypeVar("_Same")

symbolic_trace = refusing("fx.symbolic_trace", NotImplementedError)


class GraphModule(Absent):
    """A module made from a captured graph, for annotations and `isinstance`."""


class Proxy(Absent):
    """A value that is being traced, for annotations and `isinstance`."""


def wrap(fn_or_name: _Same) -> _Same:
    """`fn_or_name` itself: no trace will enter the function."""
    return fn_or_name

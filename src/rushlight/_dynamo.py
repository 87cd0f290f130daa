"""The older, private spellings of `compiler`'s functions."""

from types import SimpleNamespace

from ._compat.absent import Absent
from .compiler import allow_in_graph, assume_constant_result, disable, is_compiling, reset

__all__ = [
    "OptimizedModule", "allow_in_graph", "assume_constant_result", "config", "disable",
    "is_compiling", "reset",
]  # fmt: skip

# Settings that tune only compiled code. Any can be set.
config = SimpleNamespace(suppress_errors=False, verbose=False, cache_size_limit=8)


class OptimizedModule(Absent):
    """A compiled module, for `isinstance`. `compile` returns its argument instead."""

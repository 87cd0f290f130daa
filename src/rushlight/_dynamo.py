"""The older, private spellings of `compiler`'s functions."""

from .compiler import (
    allow_in_graph,
    assume_constant_result,
    disable,
    is_compiling,
    list_backends,
    reset,
)

__all__ = [
    "allow_in_graph", "assume_constant_result", "disable", "is_compiling", "list_backends", "reset",
]  # fmt: skip

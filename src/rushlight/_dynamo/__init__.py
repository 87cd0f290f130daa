"""The older, private spellings of `compiler`'s functions."""

from typing import TYPE_CHECKING, Any

from ..compiler import (
    allow_in_graph,
    assume_constant_result,
    disable,
    is_compiling,
    list_backends,
    reset,
    set_stance,
)
from .eval_frame import OptimizedModule

__all__ = [
    "OptimizedModule", "allow_in_graph", "assume_constant_result", "disable", "is_compiling",
    "list_backends", "reset", "set_stance",
]  # fmt: skip


if TYPE_CHECKING:
    # The table of names gives the rest.
    def __getattr__(name: str) -> Any: ...

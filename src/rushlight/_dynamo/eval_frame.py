"""Where libraries look for the class of a compiled module."""

from typing import TYPE_CHECKING, Any

from .._compile.functions import CompiledFunction as _CompiledFunction
from .._compile.modules import OptimizedModule

__all__ = ["OptimizedModule", "innermost_fn"]


def innermost_fn(fn: Any) -> Any:
    """The function that was compiled to give `fn`, or `fn` itself."""
    return fn._function if isinstance(fn, _CompiledFunction) else fn


if TYPE_CHECKING:
    # The table of names gives the rest.
    def __getattr__(name: str) -> Any: ...

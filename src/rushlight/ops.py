"""Operators by namespace, name and overload, as in `ops.aten.add.Tensor`."""

from ._operators import aten as _aten
from ._operators import overloads as _overloads

aten = _aten.aten
loaded_libraries: set[str] = set()
_refused_libraries: set[str] = set()


def load_library(path: object) -> None:
    """Raises OSError: a library of operators is built against libtorch, and cannot be loaded."""
    _refused_libraries.add(str(path))
    raise OSError(f"Could not load this library: {path}. It needs libtorch, which Rushlight lacks")


def __getattr__(name: str) -> _overloads.Namespace:
    if name.startswith("__"):
        raise AttributeError(f"module 'torch.ops' has no attribute '{name}'")
    return globals().setdefault(name, _overloads.namespace(name))

"""Has our modules serve the names that only their counterparts in PyTorch have."""

from __future__ import annotations

from .._loading import name_table
from .._loading.lazy_modules import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

# A module's `__getattr__` slows every lookup in it, so these get their stand-ins in advance.
_HOT_MODULES = ("", "_C", "fft", "linalg", "nn", "nn.functional", "special")
_served: set[ModuleType] = set()


def serve_missing_names(module: ModuleType) -> None:
    """Give one of our modules the names that only its counterpart in PyTorch has."""
    namespace = vars(module)
    if module in _served or not name_table.has_module(module.__name__):
        return
    _served.add(module)
    if module.__name__.partition(".")[2] in _HOT_MODULES:
        load("rushlight._compat.stand_ins").add_types_and_modules(namespace)
        return
    earlier = namespace.get("__getattr__")

    def find(name: str) -> object:
        if earlier:
            try:
                return earlier(name)
            except AttributeError:
                pass
        if name.endswith("__") and name != "__all__":
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return load("rushlight._compat.stand_ins").find(namespace, name)

    namespace["__getattr__"] = find

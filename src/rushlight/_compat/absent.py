"""What this build lacks: the answers of absent devices, and names that raise when used."""

from __future__ import annotations

from .._loading import name_table
from .._loading.lazy_modules import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any, NoReturn, Self, TypeVar

    Marked = TypeVar("Marked")

# A module's `__getattr__` slows every lookup in it, so these get their stand-ins in advance.
_HOT_MODULES = ("", "_C", "fft", "linalg", "nn", "nn.functional", "special")
_served: set[ModuleType] = set()


def is_available() -> bool:
    """False: Rushlight runs on the CPU only."""
    return False


def device_count() -> int:
    """0: Rushlight runs on the CPU only."""
    return 0


def manual_seed(seed: int) -> None:
    """Seed the generators of the devices of this kind, of which there are none."""
    int(seed)


def for_each_device() -> None:
    """Applies to every device of this kind, and there are none."""


def bytes_in_use(device: object = None) -> int:
    """0: no memory is held on a device that is absent."""
    return 0


def only_raises(target: Marked) -> Marked:
    """Mark a function or class that imports but cannot be used, so `--check` counts it missing."""
    target._only_raises = True  # type: ignore[attr-defined]
    return target


def is_unusable(value: object) -> bool:
    """Whether `value`, or a base of it, is marked with `only_raises`."""
    return getattr(value, "_only_raises", None) is True


def refusal(name: str) -> Exception:
    """The error for a use of `torch.<name>`."""
    return load("rushlight._compat.stand_ins").refusal(name)  # type: ignore[no-any-return]


def refusing(name: str, error: object = None) -> Callable[..., Any]:
    """A function that raises, naming itself."""

    @only_raises
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise refusal(name)

    refuse.__name__ = refuse.__qualname__ = name.rpartition(".")[2]
    refuse.__doc__ = "Raises NotImplementedError: Rushlight lacks this."
    return refuse


@only_raises
class Absent:
    """A base for classes that serve annotations and `isinstance`, and have no instances.

    A subclass has instances if it does without this class's constructor.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Unpickling would otherwise make a hollow object.
        if Absent in cls.__bases__:
            raise refusal(_name_of(cls))
        return super().__new__(cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise refusal(_name_of(next(c for c in type(self).__mro__ if Absent in c.__bases__)))

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__()

    def __class_getitem__(cls, parameters: object) -> type[Self]:
        return cls


def _name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}".partition(".")[2]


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

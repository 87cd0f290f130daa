"""What the modules of accelerators say in a build that has none."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn, Self, TypeVar

    Marked = TypeVar("Marked")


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


def _refusal(name: str) -> str:
    return f"torch.{name} is not available: Rushlight runs eagerly, on one machine's CPU"


def refusing(name: str, error: type[Exception]) -> Callable[..., Any]:
    """A function that raises `error`, naming itself as out of scope."""

    @only_raises
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise error(_refusal(name))

    refuse.__name__ = refuse.__qualname__ = name.rpartition(".")[2]
    refuse.__doc__ = f"Raises {error.__name__}: this is outside Rushlight's scope."
    return refuse


@only_raises
class Absent:
    """A base for classes that serve annotations and `isinstance`, and have no instances."""

    _error: type[Exception] = NotImplementedError

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        raise cls._error(_refusal(f"{cls.__module__}.{cls.__name__}".partition(".")[2]))

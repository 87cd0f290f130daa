"""What this build lacks: the answers of absent devices, and names that raise when used."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, Self, TypeVar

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


def empty_cache() -> None:
    """Applies to every device of this kind, and there are none."""


def memory_allocated(device: object = None) -> int:
    """0: no memory is held on a device that is absent."""
    return 0


# Every absent device shares these, and pickles name them by the one that has them all.
for _answer in is_available, device_count, manual_seed, empty_cache, memory_allocated:
    _answer.__module__ = "rushlight.cuda"


def only_raises(target: Marked) -> Marked:
    """Mark a function or class that imports but cannot be used, so `--check` counts it missing."""
    target._only_raises = True  # type: ignore[attr-defined]
    return target


def is_unusable(value: object) -> bool:
    """Whether `value`, or a base of it, is marked with `only_raises`."""
    return getattr(value, "_only_raises", None) is True


def _refusal(name: str) -> Exception:
    """The error for a use of `torch.<name>`."""
    from .refusals import refusal

    return refusal(name)


def _is_importing() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_call_with_frames_removed":
        frame = frame.f_back
    return frame is not None


def refusing(name: str) -> Callable[..., Any]:
    """A function that raises, naming itself.

    As a decorator in a module that is being imported, it makes the decorated function raise,
    so that the rest of that module can be used.
    """

    @only_raises
    def refuse(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs and type(args[0]) is type(refuse) and _is_importing():
            return refusing(name)
        raise _refusal(name)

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
            raise _refusal(_name_of(cls))
        return super().__new__(cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise _refusal(_name_of(next(c for c in type(self).__mro__ if Absent in c.__bases__)))

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__()

    def __class_getitem__(cls, parameters: object) -> type[Self]:
        return cls


def _name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}".partition(".")[2]

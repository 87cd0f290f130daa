"""The CPU, in the terms of the modules for accelerators."""

from . import amp as amp


def is_available() -> bool:
    """True."""
    return True


is_initialized = is_available


def device_count() -> int:
    """1: all cores are one device."""
    return 1


def current_device() -> str:
    """The name of the only device."""
    return "cpu"


def synchronize(device: object = None) -> None:
    """Returns at once: an operation is complete when its call returns."""

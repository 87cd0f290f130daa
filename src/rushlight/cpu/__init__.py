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


def set_device(device: object) -> None:
    """Select the only device."""


class Event:
    """A point in the CPU's work, which has always been reached."""

    def query(self) -> bool:
        """True: the work before the event is done."""
        return True

    def record(self, stream: object = None) -> None:
        """Returns at once."""

    wait = synchronize = record


class Stream:
    """A queue of work, which is always empty."""

    def __init__(self, priority: int = -1) -> None:
        self.priority = priority

    def wait_stream(self, stream: object = None) -> None:
        """Returns at once."""

    record_event = wait_event = wait_stream


_streams = [Stream()]


def current_stream(device: object = None) -> Stream:
    """The stream of the innermost `stream` block, or the default one."""
    return _streams[-1]


class StreamContext:
    """A block in which `current_stream` gives this stream, unless it is None."""

    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        _streams.append(self.stream or current_stream())

    def __exit__(self, *exception: object) -> None:
        _streams.pop()


stream = StreamContext

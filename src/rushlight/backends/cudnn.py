"""cuDNN, which is absent. Its switches can be set and read."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from .._compat.absent import is_available

__all__ = ["flags", "is_available", "version"]

enabled = True
benchmark = False
benchmark_limit: int | None = None
deterministic = False
allow_tf32 = True
conv = SimpleNamespace(fp32_precision="tf32")


def version() -> None:
    """None: there is no cuDNN."""


@contextmanager
def flags(
    enabled: bool = False,
    benchmark: bool = False,
    benchmark_limit: int = 10,
    deterministic: bool = False,
    allow_tf32: bool = True,
) -> Iterator[None]:
    """Set the switches for one block."""
    chosen = dict(locals())
    before = {name: globals()[name] for name in chosen}
    globals().update(chosen)
    try:
        yield
    finally:
        globals().update(before)

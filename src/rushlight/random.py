"""Seeding, saving and restoring the default generator."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ._C import default_generator
from ._composite.random.seeding import get_rng_state, initial_seed, manual_seed, seed, set_rng_state

__all__ = [
    "default_generator",
    "fork_rng",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "seed",
    "set_rng_state",
]


@contextmanager
def fork_rng(
    devices: Iterable[object] | None = None,
    enabled: bool = True,
    _caller: str = "fork_rng",
    _devices_kw: str = "devices",
    device_type: str | None = None,
) -> Iterator[None]:
    """On leaving the block, put the default generator back where it was.

    `devices` lists accelerators whose generators to restore too, and so must be empty.
    """
    if not enabled or device_type == "meta":
        yield
        return
    if device_type != "cpu" and (accelerators := list(devices or ())):
        raise RuntimeError(
            f"{_caller}: {_devices_kw}={accelerators} names accelerators, and Rushlight has none"
        )
    state = get_rng_state()
    try:
        yield
    finally:
        set_rng_state(state)

"""Seeding the default generator, and the methods of `Generator` that need no speed."""

from __future__ import annotations

from ..._C import Generator, Tensor, default_generator
from ..._core.define import FUNCTIONS, attach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn, SupportsInt


def manual_seed(seed: SupportsInt) -> Generator:
    """Restart the default generator from `seed`, and return that generator."""
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Restart the default generator from a seed that the system picks, and return the seed."""
    return _seed(default_generator)


def initial_seed() -> int:
    """The seed that the default generator started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The default generator's place in its stream, as a tensor of bytes."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Return the default generator to a place that `get_rng_state` gave."""
    default_generator.set_state(new_state)


def _seed(self: Generator) -> int:
    """Restart the stream from a seed that the system picks, and return the seed."""
    import os

    return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()


def _clone_state(self: Generator) -> Generator:
    """Another generator at the same place in the same stream."""
    return Generator().set_state(self.get_state())


def _refuse_offset(self: Generator, offset: int | None = None) -> NoReturn:
    """Raise RuntimeError, since only the generators of accelerators have an offset."""
    raise RuntimeError("CPU Generator does not use offset")


def _refuse_graph_state(self: Generator, state: Generator | None = None) -> NoReturn:
    """Raise NotImplementedError, since only the generators of accelerators have such a state."""
    raise NotImplementedError("a CPU Generator has no graph-safe state; use get_state, set_state")


def _reduce(self: Generator) -> tuple[Any, ...]:
    return type(self), (self.device,), (self.initial_seed(), None, self.get_state())


def _restore(self: Generator, state: tuple[int, None, Tensor]) -> None:
    _, _, place = state
    self.set_state(place)


attach(
    Generator,
    seed=_seed,
    clone_state=_clone_state,
    get_offset=_refuse_offset,
    set_offset=_refuse_offset,
    graphsafe_get_state=_refuse_graph_state,
    graphsafe_set_state=_refuse_graph_state,
    __reduce__=_reduce,
    __setstate__=_restore,
)
FUNCTIONS.update(
    Generator=Generator,
    default_generator=default_generator,
    get_rng_state=get_rng_state,
    initial_seed=initial_seed,
    manual_seed=manual_seed,
    seed=seed,
    set_rng_state=set_rng_state,
)

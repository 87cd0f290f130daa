"""Times the same work on Rushlight and compiled by `jax.jit`, compilation left out. Needs JAX."""

import timeit
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
from timing import best_seconds

import rushlight

STEPS = 1000


def pendulum_step(library: ModuleType, angle: Any, speed: Any) -> tuple[Any, Any]:
    return angle + 0.01 * speed, speed - 0.01 * library.sin(angle)


def eager_rollout(state: tuple[Any, Any]) -> tuple[Any, Any]:
    for _ in range(STEPS):
        state = pendulum_step(rushlight, *state)
    return state


def compiled_rollout(state: tuple[Any, Any]) -> Any:
    return jax.lax.fori_loop(0, STEPS, lambda _, now: pendulum_step(jnp, *now), state)


def microseconds(work: Callable[[], object]) -> float:
    return best_seconds(timeit.Timer(work), rounds=5, block_seconds=0.02) * 1e6


def compare(name: str, size: int, ours: Callable[[Any], Any], theirs: Callable[[Any], Any]) -> None:
    mine, other, compiled = (rushlight.ones(size),) * 2, (jnp.ones(size),) * 2, jax.jit(theirs)
    times = (
        microseconds(lambda: ours(mine)),
        microseconds(lambda: jax.block_until_ready(compiled(other))),
    )
    print(f"{name:32}Rushlight {times[0]:9.2f} us   jax.jit {times[1]:9.2f} us")


def main() -> None:
    step = lambda state: pendulum_step(rushlight, *state), lambda state: pendulum_step(jnp, *state)
    compare("one step, 4 elements", 4, *step)
    compare("one step, 1M elements", 2**20, *step)
    compare(f"{STEPS} steps in one compiled loop", 4, eager_rollout, compiled_rollout)


if __name__ == "__main__":
    main()

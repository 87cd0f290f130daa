"""The timing loop of the benchmarks in this folder."""

import math
import timeit


def _calls_filling(timer: timeit.Timer, seconds: float) -> int:
    """Doubling, which also warms up, since one short call is mostly the clock's own cost."""
    number = 1
    while (spent := timer.timeit(number)) < seconds / 4:
        number *= 2
    return math.ceil(number * seconds / spent)


def time_rounds(timers: list[timeit.Timer], rounds: int, block_seconds: float) -> list[list[float]]:
    """Each timer's seconds per call in each round. They take turns, so drift meets them alike."""
    for timer in timers:
        timer.timeit(1)
    numbers = [_calls_filling(timer, block_seconds) for timer in timers]
    times: list[list[float]] = [[] for _ in timers]
    for _ in range(rounds):
        for timer, number, own in zip(timers, numbers, times, strict=True):
            own.append(timer.timeit(number) / number)
    return times


def best_seconds(timer: timeit.Timer, rounds: int, block_seconds: float) -> float:
    """The time of one call in the quickest of the rounds."""
    return min(time_rounds([timer], rounds, block_seconds)[0])

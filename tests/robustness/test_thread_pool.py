"""The pool under contention. Python's threads share no elements here, so TSan must find no race."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.reduction_checks import with_threads

import rushlight as torch

LARGE = 1 << 18


def add_up(offset):
    return (torch.arange(LARGE) + offset).sum().item() - LARGE * (LARGE - 1) // 2


def test_callers_compete_for_the_pool():
    with ThreadPoolExecutor(4) as callers:
        totals = with_threads(4, lambda: list(callers.map(add_up, range(100))))
    assert totals == [LARGE * offset for offset in range(100)]


def test_the_number_of_threads_changes_between_and_during_kernels():
    def run(step):
        torch.set_num_threads(1 + step * 5 % 8)
        return add_up(step)

    with ThreadPoolExecutor(2) as callers:
        totals = with_threads(1, lambda: list(callers.map(run, range(64))))
    assert totals == [LARGE * step for step in range(64)]


def test_workers_wake_at_any_point_of_falling_asleep():
    for step in range(60):
        assert with_threads(3, lambda step=step: add_up(step)) == LARGE * step
        time.sleep(step * 5e-6)


def test_an_error_in_any_piece_reaches_the_caller_and_frees_the_pool():
    numbers = torch.arange(LARGE)
    for place in range(0, LARGE, LARGE // 16):
        divisors = torch.ones_like(numbers).index_fill_(0, torch.tensor(place), 0)
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            with_threads(4, lambda divisors=divisors: numbers // divisors)
        assert with_threads(4, lambda: add_up(1)) == LARGE

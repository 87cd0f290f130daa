"""Another thread writes to an operand that a kernel reads twice.

The result may mix old and new values, or the call may be refused, but memory stays intact.
"""

import sys
import threading
from contextlib import contextmanager, suppress

from support.isolation import isolated

import rushlight as torch
from rushlight.nn import functional

LENGTH = 1 << 18


@contextmanager
def another_thread_fills(tensor, *values):
    def fill():
        while not is_over.is_set():
            for value in values:
                tensor.fill_(value)

    sys.setswitchinterval(1e-5)
    is_over = threading.Event()
    thread = threading.Thread(target=fill)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def accepted_results(function, calls=60):
    for _ in range(calls):
        with suppress(RuntimeError):
            yield function()


@isolated
def test_classes_that_change_after_their_check():
    classes = torch.zeros(LENGTH, dtype=torch.int64)
    with another_thread_fills(classes, 2**40, 1, 1, 1):
        for rows in accepted_results(lambda: functional.one_hot(classes, 2)):
            assert rows.sum() == LENGTH


@isolated
def test_an_extreme_that_is_overwritten_before_it_is_located():
    values = torch.zeros(1 << 16)
    with another_thread_fills(values, 2, 1):
        assert all(0 <= values.argmax() < len(values) for _ in range(15_000))


@isolated
def test_flags_that_are_cleared_after_they_are_counted():
    flags = torch.zeros(LENGTH, dtype=torch.bool)
    with another_thread_fills(flags, True, False):
        for places in accepted_results(flags.nonzero):
            assert ((places >= 0) & (places < LENGTH)).all()
            assert (places[1:] > places[:-1]).all()

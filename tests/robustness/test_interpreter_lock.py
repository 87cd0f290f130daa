"""Long kernels let other threads run, and threads may share a generator meanwhile."""

import os
import signal
import sys
import threading

import pytest
from support.isolation import SANITIZER, isolated

import rushlight as torch
from rushlight.nn import functional as F

COUNT = 1 << 18


def long_calls():
    """Each is one kernel over one line, which cannot be split among threads."""
    x = torch.rand(COUNT) / 2 + 0.25
    places, flags, target = torch.randint(9, (COUNT,)), x > 0.5, torch.zeros(9)
    matrix, wave = x.view(512, 512) + 512 * torch.eye(512), x.view(1, 1, -1)
    pieces, cell = x.split(1024), torch.nn.LSTM(4, 4)
    return {
        "sort": x.sort,
        "topk": lambda: x.topk(99),
        "median": x.median,
        "cumsum": lambda: x.cumsum(0),
        "cummax": lambda: x.cummax(0),
        "softmax": lambda: x.softmax(0),
        "unique_consecutive": places.unique_consecutive,
        "bincount": places.bincount,
        "nonzero": flags.nonzero,
        "index_add_": lambda: target.index_add_(0, places, x),
        "cat": lambda: torch.cat(pieces),
        "max_pool1d": lambda: F.max_pool1d(wave, 64),
        "det": matrix.det,
        "lstm": lambda: cell(x[:40_000].view(-1, 1, 4)),
        "rand": lambda: torch.rand(COUNT),
        "randn": lambda: torch.randn(COUNT),
        "randint": lambda: torch.randint(9, (COUNT,)),
        "randperm": lambda: torch.randperm(COUNT),
        "exponential_": torch.empty(COUNT).exponential_,
        "bernoulli_": torch.empty(COUNT).bernoulli_,
        "multinomial": lambda: torch.multinomial(x[:9], COUNT, True),
    }


def lets_another_thread_run(call):
    ran, told = [], threading.Event()
    other = threading.Thread(target=lambda: (told.wait(), ran.append(True)))
    other.start()
    told.set()
    # The other thread may need a few chances, if the system is slow to wake it.
    for _ in range(200):
        if not ran:
            call()
    had_run = bool(ran)
    other.join()
    return had_run


@isolated
def test_long_kernels_give_up_the_lock_and_short_ones_do_not():
    calls = long_calls()
    for call in calls.values():
        call()
    # Nothing but a kernel now hands the lock over.
    sys.setswitchinterval(1000)
    assert [name for name, call in calls.items() if not lets_another_thread_run(call)] == []
    assert not lets_another_thread_run(lambda: torch.rand(100).sort())


@isolated
def test_threads_that_share_a_generator_each_take_whole_runs_of_its_stream():
    sizes, turns = [1 << 16, 1 << 16, 3, 3], 20
    generator, runs, states = torch.Generator().manual_seed(7), [], []

    def draw(size):
        for _ in range(turns):
            runs.append(torch.rand(size, generator=generator, dtype=torch.float64))
            states.append(generator.get_state())

    sys.setswitchinterval(1e-5)
    threads = [threading.Thread(target=draw, args=[size]) for size in sizes]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    replay = torch.Generator().manual_seed(7)
    stream = torch.rand(turns * sum(sizes) + 1, generator=replay, dtype=torch.float64)
    by_first = {run[0].item(): run for run in runs}
    start, next_draws = 0, {stream[-1].item(), *by_first}
    while by_first:
        run = by_first.pop(stream[start].item())
        assert torch.equal(run, stream[start : start + len(run)])
        start += len(run)
    assert start == len(stream) - 1
    # No state was taken in the middle of a run.
    for state in states:
        following = torch.rand((), generator=replay.set_state(state), dtype=torch.float64)
        assert following.item() in next_draws


@pytest.mark.skipif(SANITIZER == "thread", reason="it cannot follow threads across a fork")
@isolated
def test_a_child_forked_during_a_long_draw_can_draw():
    import warnings

    warnings.simplefilter("ignore", DeprecationWarning)
    stop = threading.Event()

    def draw():
        while not stop.is_set():
            torch.randn(COUNT)

    thread = threading.Thread(target=draw)
    thread.start()
    try:
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                os._exit(int(not torch.rand(COUNT).any() or not torch.rand(2).any()))
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        thread.join()

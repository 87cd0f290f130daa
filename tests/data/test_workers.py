"""Worker processes: order, seeds, and every way that one can fail."""

import functools
import multiprocessing
import os
import random
import signal
import socket
import threading
import time

import numpy as np
import pytest

import rushlight as rl
from rushlight.utils import data


class Calling(data.Dataset):
    """Sample 3 is whatever a function gives, and the others are their indices."""

    def __init__(self, function):
        self.function = function

    def __getitem__(self, index):
        return self.function() if index == 3 else index

    def __len__(self):
        return 6


class Uneven(data.IterableDataset):
    def __iter__(self):
        worker = data.get_worker_info().id
        return iter(range(10 * worker, 10 * worker + 1 + 4 * worker))


def epoch(loader):
    return [batch.tolist() for batch in loader]


@pytest.fixture(autouse=True)
def workers_are_forked():
    """Lambdas reach them no other way, and from Python 3.14 it is not the default."""
    before = multiprocessing.get_start_method()
    multiprocessing.set_start_method("fork", force=True)
    yield
    multiprocessing.set_start_method(before, force=True)


@pytest.fixture(autouse=True)
def no_worker_is_left():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_give_the_batches_of_one_process(method):
    def batches(**options):
        rl.manual_seed(0)
        dataset = data.TensorDataset(rl.arange(40.0).view(20, 2))
        return list(map(epoch, data.DataLoader(dataset, 3, shuffle=True, **options)))

    assert batches(num_workers=2, multiprocessing_context=method) == batches()


def test_messages_larger_than_a_pipe_pass_both_ways():
    loader = data.DataLoader(range(600_000), 150_000, num_workers=1, prefetch_factor=4)
    assert rl.cat(list(loader)).equal(rl.arange(600_000))


def test_a_view_travels_without_the_rest_of_its_storage():
    row = next(iter(data.DataLoader(rl.ones(100, 2), None, num_workers=1)))
    assert row.untyped_storage().nbytes() == 8


def test_streams_of_different_lengths_take_turns():
    assert epoch(data.DataLoader(Uneven(), 2, num_workers=2)) == [[0], [10, 11], [12, 13], [14]]


def test_persistent_workers_restart_an_abandoned_epoch():
    loader = data.DataLoader(Uneven(), 2, num_workers=2, persistent_workers=True)
    next(iter(loader))
    workers = set(multiprocessing.active_children())
    assert epoch(loader) == epoch(loader) == [[0], [10, 11], [12, 13], [14]]
    assert set(multiprocessing.active_children()) == workers


def test_workers_have_seeds_of_their_own_that_follow_the_parents():
    def draws():
        rl.manual_seed(0)
        loader = data.DataLoader(
            range(2),
            num_workers=2,
            collate_fn=lambda _: (random.random(), np.random.rand(), rl.rand(1).item()),
        )
        return [value for batch in loader for value in batch]

    first = draws()
    assert first == draws()
    assert len(set(first)) == 6


def test_out_of_order_loading_passes_a_slow_worker():
    released = multiprocessing.Event()
    loader = data.DataLoader(
        Calling(lambda: released.wait(30) and 3), None, num_workers=2, in_order=False
    )
    batches = iter(loader)
    early = [next(batches) for _ in range(4)]
    released.set()
    assert 3 not in early
    assert sorted(early + list(batches)) == list(range(6))


@pytest.mark.parametrize(
    ("function", "error"), [(lambda: {}["key"], KeyError), (threading.Lock, TypeError)]
)
def test_an_error_is_raised_in_its_turn_and_loading_goes_on(function, error):
    batches = iter(data.DataLoader(Calling(function), None, num_workers=2))
    assert [next(batches) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(error, match="worker process 1"):
        next(batches)
    assert list(batches) == [4, 5]


def test_an_error_in_worker_init_fn_is_raised():
    batches = iter(
        data.DataLoader(range(4), num_workers=1, worker_init_fn=lambda worker: 1 / worker)
    )
    with pytest.raises(ZeroDivisionError):
        next(batches)
    batches._shutdown_workers()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: os._exit(7), "exit code 7"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by signal"),
    ],
)
def test_a_dead_worker_is_an_error(function, message):
    with pytest.raises(RuntimeError, match=message):
        list(data.DataLoader(Calling(function), num_workers=2))


def test_a_stuck_worker_times_out_and_is_stopped():
    with pytest.raises(RuntimeError, match="timed out"):
        list(data.DataLoader(Calling(lambda: time.sleep(600)), num_workers=1, timeout=0.2))


def test_a_stuck_worker_ends_when_its_parent_is_killed():
    def load():
        def report_and_stall():
            theirs.send("stalled")
            time.sleep(30)

        list(
            data.DataLoader(
                Calling(report_and_stall), num_workers=1, multiprocessing_context="fork"
            )
        )

    ours, theirs = multiprocessing.Pipe()
    parent = multiprocessing.get_context("fork").Process(target=load)
    parent.start()
    theirs.close()
    assert ours.recv() == "stalled"
    parent.kill()
    # The worker holds the last copy of the other end.
    assert ours.poll(20)
    with pytest.raises(EOFError):
        ours.recv()
    parent.join()


class Marked(rl.Tensor):
    pass


@pytest.mark.parametrize("kind", ["subclass", "parameter", "attribute", "gradient", "uint16"])
def test_every_kind_of_view_travels_alone(kind):
    whole = rl.arange(600.0).view(200, 3)

    def column_part():
        part = whole[5:7, 1]
        if kind == "attribute":
            part.label = "kept"
        return {
            "subclass": part.as_subclass(Marked),
            "parameter": rl.nn.Parameter(part),
            "gradient": part.detach().requires_grad_(),
            "uint16": whole.to(rl.uint16)[5:7, 1],
        }.get(kind, part)

    expected = column_part()
    found = list(data.DataLoader(Calling(column_part), None, num_workers=1))[3]
    assert (type(found), vars(found)) == (type(expected), vars(expected))
    assert (found.tolist(), found.requires_grad) == ([16, 19], expected.requires_grad)
    assert found.untyped_storage().nbytes() == found.nbytes


class Reusing(data.Dataset):
    """Large samples of changing sizes, all made in one buffer."""

    sizes = (20_000, 10, 50_000, 20_000, 90_001, 0, 30_000) * 3

    @functools.cached_property
    def buffer(self):
        return rl.empty(40_001, dtype=rl.uint8)

    def __getitem__(self, index):
        fresh = rl.full((self.sizes[index],), index / 2, dtype=rl.float64)
        return self.buffer.fill_(index), fresh, fresh

    def __len__(self):
        return len(self.sizes)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_large_batches_have_memory_of_their_own(method):
    loader = data.DataLoader(
        Reusing(), None, num_workers=2, persistent_workers=True, multiprocessing_context=method
    )
    socket.setdefaulttimeout(5)
    try:
        next(iter(loader))
        descriptors = len(os.listdir("/dev/fd"))
        batches = list(loader)
    finally:
        socket.setdefaulttimeout(None)
    assert len(os.listdir("/dev/fd")) <= descriptors
    assert len(batches) == len(Reusing.sizes)
    for index, (reused, fresh, again) in enumerate(batches):
        assert reused.unique().tolist() == [index]
        assert fresh.equal(rl.full((Reusing.sizes[index],), index / 2, dtype=rl.float64))
        assert again is fresh and fresh.untyped_storage().resizable()


def test_shared_memory_for_batches_is_reused_and_then_released():
    def mappings():
        with open("/proc/self/maps") as file:
            return file.read().count("memfd:rushlight")

    before = mappings()
    batches = iter(data.DataLoader(rl.ones(40, 10_000), num_workers=1, prefetch_factor=2))
    assert max(mappings() for _ in batches) <= before + 2
    assert mappings() <= before

"""Threads that share tensors, and fork among them."""

import contextlib
import os
import signal
import sys
import threading
import time

import pytest
from support.isolation import isolated

import rushlight as torch
from rushlight.nn import functional

LARGE = 1 << 17  # enough elements for a kernel to give up the GIL


@contextlib.contextmanager
def repeating(*actions):
    """Each action runs over and over on a thread of its own."""
    stop = threading.Event()

    def repeat(action):
        while not stop.is_set():
            with contextlib.suppress(RuntimeError, IndexError, ValueError):
                action()

    threads = [threading.Thread(target=repeat, args=[action]) for action in actions]
    sys.setswitchinterval(1e-5)
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


@isolated
def test_a_tensor_replaced_by_another_thread_is_read_whole():
    shared, out = torch.ones(LARGE), torch.empty(0)

    def replace():
        shared.data = torch.ones(3)
        shared.set_(torch.ones(LARGE))

    def reshape():
        out.resize_(0)
        torch.add(shared, shared, out=out)

    with repeating(replace, reshape):
        for _ in range(60):
            assert shared.sum().item() in (3, LARGE)
            assert (shared * 2).mean().item() == 2
            assert torch.cat([shared, shared]).min().item() == 1
            assert shared.softmax(0).sum().item() == pytest.approx(1, 1e-3)
            assert shared.cumsum(0)[-1].item() in (3, LARGE)


@isolated
def test_indices_changed_by_another_thread_are_used_or_refused():
    table, index = torch.ones(8, 1), torch.zeros(LARGE, dtype=torch.int64)
    column, source = index.view(-1, 1), torch.ones(LARGE, 1)
    reads = [
        lambda: table[index],
        lambda: table[index, 0],
        lambda: table[index, index],
        lambda: table.gather(0, column),
        lambda: table.take(index),
        lambda: functional.embedding(index, table),
        lambda: table.scatter(0, column, source),
        lambda: table.index_copy(0, index, source),
        lambda: table.index_put((index,), source),
        lambda: functional.cross_entropy(source, index) + 1,
    ]

    def spoil():
        index[-1] = 1 << 40
        time.sleep(0)
        index[-1] = 0
        time.sleep(0)

    with repeating(spoil):
        for read in reads * 8:
            with contextlib.suppress(IndexError, RuntimeError):
                assert read().eq(1).all()


@isolated
def test_backward_passes_on_several_threads_lose_no_gradient():
    weight = torch.ones(LARGE, requires_grad=True)
    shared = weight * 2

    def train():
        for _ in range(20):
            shared.sum().backward(retain_graph=True)

    threads = [threading.Thread(target=train) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert weight.grad.eq(160).all()


@isolated
def test_a_child_forked_in_the_middle_of_kernels_can_compute_and_resize():
    torch.set_num_threads(2)
    shared = torch.ones(LARGE, requires_grad=True)
    with repeating(lambda: shared.exp().sum().backward()):
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                total = torch.empty(1).resize_(LARGE).fill_(2).mul(shared).sum()
                total.backward()
                os._exit(total.item() != 2 * LARGE)
            assert os.waitpid(child, 0)[1] == 0


@isolated
def test_a_child_forked_inside_backward_finishes_the_pass():
    torch.set_num_threads(2)
    leaf, children = torch.ones(LARGE, requires_grad=True), []
    middle = leaf * 3
    middle.register_hook(lambda _: children.append(os.fork()))
    (middle * 2).sum().backward()
    is_right = leaf.grad.eq(6).all().item()
    if children == [0]:
        os._exit(not is_right)
    assert is_right
    assert os.waitpid(children[0], 0)[1] == 0


@isolated
def test_a_child_does_not_inherit_the_modes_of_other_threads():
    entered, done = threading.Event(), threading.Event()

    def wait_in_modes():
        hooks = torch.autograd.graph.saved_tensors_hooks(pytest.fail, pytest.fail)
        with torch.inference_mode(), torch.device("meta"), hooks:
            entered.set()
            done.wait()

    threading.Thread(target=wait_in_modes, daemon=True).start()
    entered.wait()
    if (child := os.fork()) == 0:
        leaf = torch.full([2], 3.0, requires_grad=True)
        (leaf * leaf).sum().backward()
        os._exit(leaf.grad.tolist() != [6, 6])
    done.set()
    assert os.waitpid(child, 0)[1] == 0

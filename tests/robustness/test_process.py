"""Threads, fork, signals, exhausted memory and exit."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time

import pytest
from robustness.isolation import isolated, memory_cap, resident_bytes

import rushlight as torch
from rushlight.nn import functional

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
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
def test_ctrl_c_stops_a_long_backward():
    leaf = chain = torch.ones(20_000, requires_grad=True)
    for _ in range(50_000):
        chain = chain * 1.0
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
        chain.sum().backward()
    assert leaf.grad is None
    assert torch.is_grad_enabled()
    (leaf * 3).sum().backward()
    assert leaf.grad.eq(3).all()


@needs_linux
@isolated
def test_a_failed_allocation_leaves_operands_as_they_were():
    small, wide = torch.arange(4.0), torch.ones(1).expand(1 << 30)
    attempts = [
        lambda: small.resize_(1 << 30),
        lambda: torch.add(wide, wide, out=small),
        lambda: torch.cat([wide, wide], out=small),
        lambda: torch.arange(1 << 30, dtype=torch.float32, out=small),
        lambda: small.untyped_storage().resize_(1 << 32),
        wide.sort,
        wide.tolist,
        wide.unbind,
    ]
    with memory_cap(64 << 20):
        for attempt in attempts:
            with pytest.raises((RuntimeError, MemoryError)):
                attempt()
            assert small.tolist() == [0, 1, 2, 3]


@needs_linux
@isolated
def test_a_graph_that_fills_memory_raises_and_can_be_freed():
    leaf = chain = torch.ones(2, requires_grad=True)
    with memory_cap(32 << 20):
        try:
            while True:
                chain = chain.sin()
        except (RuntimeError, MemoryError):
            del chain
    leaf.sum().backward()
    assert leaf.grad.tolist() == [1, 1]


@isolated
def test_exit_with_live_graphs_and_running_threads():
    torch.set_num_threads(2)
    leaf = chain = torch.ones(2, requires_grad=True)
    for _ in range(100_000):
        chain = chain.sin()
    chain.register_hook(lambda grad: grad + chain)
    started = threading.Semaphore(0)

    class Slow(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            time.sleep(0.001)
            return grad

    def hooked(x):
        x.register_hook(lambda grad: time.sleep(0.001))
        return x

    class Pause(torch.nn.Module):
        def forward(self, x):
            time.sleep(0.001)
            return x

    def train(step, size):
        weight = torch.ones(size, requires_grad=True)
        while True:
            step(weight.exp()).sum().backward()
            started.release()

    layers = torch.nn.Sequential(torch.nn.Tanh(), Pause())
    for work in [(torch.tanh, LARGE), (Slow.apply, 2), (hooked, 2), (layers, 2)]:
        threading.Thread(target=train, args=work, daemon=True).start()
    for _ in range(200):
        assert started.acquire(timeout=20)
    return leaf, chain


@needs_linux
@isolated
def test_references_and_memory_stay_flat_over_a_million_calls():
    x, index, number = torch.ones(3, 3, requires_grad=True), torch.tensor([0, 7]), 1e9 + 0.5
    deep, sizes = torch.ones([1] * 9), [1] * 40
    calls = [
        lambda: (x * number).tanh().sum().backward(),
        lambda: torch.autograd.grad((x @ x).max(0).values[0], x, create_graph=True),
        lambda: (deep.view(sizes), deep + deep, x.unbind(), x[index[:1]], torch.tensor([number])),
        lambda: (x.shape, x.tolist(), x.grad_fn, x.detach().numpy(), torch.cat([x, x])),
    ]
    failing = [
        lambda: x + index,
        lambda: x[index],
        lambda: x.add_(number),
        lambda: x.view(sizes),
        lambda: torch.cat([x, deep]),
        lambda: torch.sum(x, number),
        lambda: torch.tensor([[number], sizes]),
        lambda: x.sin().backward(index),
    ]

    def run(rounds):
        refused = 0
        for _ in range(rounds):
            for call in calls:
                call()
            for call in failing:
                try:
                    call()
                except (RuntimeError, IndexError, TypeError, ValueError):
                    refused += 1
        assert refused == rounds * len(failing)
        gc.collect()
        watched = x, index, number, deep, sizes, torch.Tensor, torch.float32
        return [sys.getrefcount(value) for value in watched], resident_bytes()

    # Long enough to fill the free lists, whose tensors keep their references to the type.
    counts, memory = run(6000)
    # A round is 31 calls, so a leak of 16 bytes in any one of them is twice the allowance.
    later_counts, later_memory = run(33_000)
    assert later_counts == counts
    assert later_memory - memory < 256 << 10

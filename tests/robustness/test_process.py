"""Ctrl-C and exit."""

import gc
import signal
import threading
import time
import warnings
import weakref

import pytest
from support.isolation import isolated
from support.meddlers import Float, Index, NumPyFloat, Sequence

import rushlight as torch

LARGE = 1 << 17  # enough elements for a kernel to give up the GIL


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


@isolated
def test_ctrl_c_stops_a_backward_of_a_few_large_steps():
    leaf = chain = torch.ones(500, 500, requires_grad=True)
    identity = torch.eye(500)
    for _ in range(20):
        chain = chain @ identity
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
        chain.backward(identity)
    assert leaf.grad is None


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


@isolated
def test_exit_while_daemon_threads_are_in_python_that_an_operation_called():
    arrived = threading.Semaphore(0)

    def linger(*_, sleep=time.sleep):
        arrived.release()
        while True:
            sleep(0.001)

    class Lingering(torch.Tensor):
        __torch_function__ = classmethod(linger)

    class Finalised:
        __del__ = linger

    class SlowExit:
        def __del__(self, sleep=time.sleep):
            # The threads wake meanwhile, and find that the interpreter is shutting down.
            sleep(0.2)

    def drop_hooks():
        x = torch.ones(2, requires_grad=True) * 2
        x.grad_fn.note = Finalised()
        x.detach_()

    def drop_gradient():
        x = torch.ones(2)
        x.grad = torch.ones(2)
        reference = weakref.ref(x.grad, linger)
        x.grad = None
        return reference

    warnings.showwarning = linger
    gc.disable()
    calls = [
        lambda: torch.cat([torch.ones(2), torch.ones(2)], Index(0, linger)),
        lambda: torch.ones(2)[torch.tensor([0]), : Index(0, linger)],
        lambda: torch.ones(2) * NumPyFloat(2, linger),
        lambda: torch.tensor([Float(1, linger)], dtype=torch.float32),
        lambda: torch.tensor([[1], Sequence([1], linger)]),
        lambda: torch.ones(2).as_subclass(Lingering).sin(),
        lambda: torch.ones(1).var(),
        drop_hooks,
        drop_gradient,
    ]
    for call in calls:
        threading.Thread(target=call, daemon=True).start()
        assert arrived.acquire(timeout=30)
    return SlowExit()

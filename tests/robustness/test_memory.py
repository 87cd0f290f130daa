"""Allocations that fail, and memory that must come back."""

import gc
import sys
import warnings
import weakref

import numpy
import pytest
from support.isolation import SANITIZER, isolated, memory_cap, used_bytes
from support.meddlers import Index, Sequence

import rushlight as torch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


class Subclass(torch.Tensor):
    pass


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * 2

    @staticmethod
    def backward(ctx, grad):
        return grad * 2 * torch.ones_like(ctx.saved_tensors[0])


@isolated
def test_a_failed_allocation_leaves_operands_as_they_were():
    warnings.filterwarnings("ignore", ".* was resized")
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


@pytest.mark.skipif(bool(SANITIZER), reason="needs a cap on all of memory")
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
def test_each_allocation_of_a_call_may_fail():
    hooks = pytest.importorskip("_testcapi")
    # Past five dimensions a shape is allocated, so that the free lists cannot hide a step.
    x, array = torch.ones([2] + [1] * 6, requires_grad=True), numpy.ones([2] + [1] * 6)
    plain, index = x.detach(), torch.tensor([1, 0])
    calls = [
        lambda: torch.autograd.grad((x * x)[index].sum(), x)[0],
        lambda: torch.autograd.grad(torch.cat(x.unbind()).sum() * 2, [x])[0],
        lambda: torch.autograd.grad(Double.apply(x).sum(), x)[0],
        lambda: torch.tensor(plain.tolist()) * 2,
        lambda: torch.from_numpy((plain + plain).numpy()),
        lambda: torch.from_dlpack(plain * 2),
        lambda: torch.tensor([array[0] * 2] * 2),
        lambda: torch.full([2] + [1] * 40, 2).view(x.shape),
        lambda: (plain * 2).max(1, keepdim=True).values,
        lambda: torch.empty(0).resize_(x.shape).fill_(2),
    ]
    for call in calls:
        call()
        failures = 0
        for number in range(150):
            try:
                hooks.set_nomemory(number, number + 1)
                result = call()
            except MemoryError:
                failures += 1
                continue
            finally:
                hooks.remove_mem_hooks()
            assert result.shape == x.shape and result.eq(2).all()
        assert failures > 0
    assert x.eq(1).all() and torch.is_grad_enabled()


def test_a_new_tensor_has_no_attribute_of_a_dead_one():
    dead, value = torch.ones(3), Subclass()
    object.__setattr__(dead, "note", value)
    reference = weakref.ref(value)
    del dead, value
    assert reference() is None
    assert not hasattr(torch.ones(3), "note")


def growth(calls, failing, watched, rounds):
    """The change in the reference counts of `watched`, and in bytes, over rounds of the calls."""

    def run(rounds):
        refused = 0
        for _ in range(rounds):
            for call in calls:
                call()
            for call in failing:
                try:
                    call()
                except (RuntimeError, LookupError, TypeError, ValueError):
                    refused += 1
        assert refused == rounds * len(failing)
        gc.collect()
        return [sys.getrefcount(value) for value in watched], used_bytes()

    # The first run fills the free lists, whose tensors keep their references to the type, and takes
    # the interpreter's heap to its peak.
    (counts, memory), (later_counts, later_memory) = run(rounds), run(rounds)
    return [a - b for a, b in zip(later_counts, counts, strict=True)], later_memory - memory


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
    watched = x, index, number, deep, sizes, torch.Tensor, torch.float32
    # A round is 31 calls, so a leak of 16 bytes in any one of them is twice the allowance.
    counts, grown = growth(calls, failing, watched, 33_000)
    assert not any(counts), counts
    assert grown < 256 << 10


@isolated
def test_calls_that_come_back_to_python_leak_nothing():
    x, array = torch.ones(3, requires_grad=True), numpy.ones(3)
    plain, two, raising = x.detach(), Index(2, list), Index(2, {}.popitem)
    subclass, row = plain.as_subclass(Subclass), Sequence([1.0, 2.0], list)

    def with_hook(hook):
        middle = x * 2
        middle.register_hook(hook)
        middle.sum().backward()

    def with_unpack_hook(hook):
        with torch.autograd.graph.saved_tensors_hooks(torch.detach, hook):
            product = x * x
        product.sum().backward()

    calls = [
        lambda: (plain[two], plain[:two], plain.repeat([two] * 7), torch.tensor([row, row])),
        lambda: (subclass + 1, torch.from_dlpack(plain), torch.from_numpy(array), plain * array),
        lambda: Double.apply(x).sum().backward(),
        lambda: (with_hook(torch.neg), with_unpack_hook(torch.clone)),
    ]
    failing = [
        lambda: plain[0:raising],
        lambda: plain.repeat([two, raising]),
        lambda: torch.tensor([row, [raising, 1]], dtype=torch.int64),
        lambda: subclass.view(two),
        lambda: Double.apply(x, x),
        lambda: with_hook(torch.sum),
        lambda: with_unpack_hook(torch.sum),
    ]
    watched = x, plain, array, two, raising, subclass, row, Subclass, Double._backward_cls
    counts, _ = growth(calls, failing, watched, 100)
    assert not any(counts), counts
    # The least that a leaked tensor, node or tuple could be is 48 bytes a round.
    assert growth(calls, failing, watched, 3000)[1] < 3000 * 48

"""Replays keep Python's side effects, branches, errors and random streams."""

import contextlib
import functools
import io
import math
import random
import time
from types import SimpleNamespace

import numpy as np
import pytest
from support.hazards import CALLS, calls, data, raised, twins

import rushlight as torch

pytestmark = pytest.mark.filterwarnings("ignore")

# The world outside, and Python's side effects


@twins
def test_python_and_numpy_random_numbers(compile):
    yield from calls(compile(lambda x: x * random.random()))
    yield from calls(compile(lambda x: x + np.random.rand()))


@twins
def test_clock_is_read_on_every_call(compile):
    f = compile(lambda x: (x + 1, time.perf_counter()))
    for _ in CALLS:
        before = time.perf_counter()
        yield before <= f(data())[1]


@twins
def test_print_runs_on_every_call(compile):
    @compile
    def f(x):
        print("called")
        return x + 1

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        yield from calls(f)
    yield printed.getvalue()


@twins
def test_appends_and_counters(compile):
    history, count = [], 0

    @compile
    def counts(x):
        nonlocal count
        count += 1
        return x + 1

    yield from calls(counts)
    yield from calls(compile(lambda x: history.append(x.sum())))
    yield history, count


@twins
def test_containers_passed_as_arguments_are_updated(compile):
    @compile
    def f(x, state, stack):
        state["total"] = state["total"] + x
        del state["stale"]
        return stack.pop() * x

    for _ in CALLS:
        state, stack = {"stale": 1, "total": data()}, [data(), data()]
        yield f(data(), state, stack), state, stack


@twins
def test_captured_numpy_array_is_mutated(compile):
    array = np.ones(3, dtype=np.float32)
    for f in (
        lambda x: x * torch.from_numpy(array),
        lambda x: x * torch.tensor(array),
        lambda x: x * torch.as_tensor(array * 2),
    ):
        f = compile(f)
        yield from calls(f)
        array[0] += 1
        yield from calls(f)


@twins
def test_values_pass_through_numpy_and_lists(compile):
    for f in (
        lambda x: torch.from_numpy(np.sort(x.numpy())) + 1,
        lambda x: torch.tensor(x.tolist()) + 1,
        lambda x: torch.tensor([x[0, 0], x[1, 1]]) + 1,
    ):
        f, x = compile(f), data()
        yield from (f(x) for _ in CALLS)
        yield from calls(f)


@twins
def test_stores_that_changed_nothing_during_warm_up(compile):
    state, flags = SimpleNamespace(dirty=True), {"seen": True}

    @compile
    def f(x):
        state.dirty = flags["seen"] = True
        return x + 1

    yield from calls(f)
    state.dirty = flags["seen"] = False
    yield f(data()), state.dirty, flags


@twins
def test_cache_filled_during_warm_up_is_cleared(compile):
    @functools.cache
    def noise():
        return torch.randn(3)

    f = compile(lambda x: x + noise())
    yield from calls(f)
    noise.cache_clear()
    yield from calls(f)


# Values that Python reads from tensors


@twins
def test_branch_flips_late(compile):
    f = compile(lambda x: x.sqrt() if x.sum() > 0 else x * 2)
    for sign in [1] * 16 + [-1] * 16 + [1, -1] * 8:
        yield f(data() * sign)


@twins
def test_branch_flips_after_an_in_place_write(compile):
    total = torch.zeros(())

    @compile
    def f(x):
        total.add_(1)
        x.mul_(2)
        return x + 1 if total.item() < 20 else x - total

    for _ in range(24):
        x = data()
        yield f(x), x, total


@twins
def test_branch_flips_after_a_random_draw(compile):
    @compile
    def f(x):
        noisy = x + 0.01 * torch.randn(3)
        return noisy if noisy.min() > 0 else noisy * torch.rand(3)

    for sign in [1] * 16 + [-1, 1] * 4:
        yield f(data() * sign)


@twins
def test_item_that_was_constant_during_warm_up(compile):
    for f in (
        lambda x, n: x * n.item(),
        lambda x, n: x * math.exp(n),
        lambda x, n: (x + 1, f"{n:.1f}", float(n)),
    ):
        f = compile(f)
        for n in (2.0, 3.0):
            yield from calls(f, torch.tensor(n))


@twins
def test_tensor_is_used_as_an_index_a_size_or_a_scalar_option(compile):
    for f in (
        lambda x, n: x[:n] * 2,
        lambda x, n: x[n] * 2,
        lambda x, n: x.sum() + torch.arange(n) + torch.ones(n),
        lambda x, n: x * [1, 2, 3, 4][n],
        lambda x, n: torch.add(x, x, alpha=n),
        lambda x, n: x.sum() * torch.full((2,), n),
    ):
        f = compile(f)
        for n in (2, 3):
            yield from calls(f, torch.tensor(n))


@twins
def test_mask_selects_another_number_of_elements(compile):
    @compile
    def f(x, mask):
        chosen = x[mask]
        return chosen.sum(0) / max(len(chosen), 1), chosen.mean(0), chosen * 2

    for mask in ([1, 1, 0, 0], [0, 1, 0, 1], [1, 1, 1, 0], [0, 0, 0, 0]):
        yield from calls(f, torch.tensor(mask).bool())


# Exceptions, and work whose result is unused


@twins
def test_validation_fails_late(compile):
    f = compile(lambda x: torch.distributions.Normal(0.0, x).log_prob(x))
    yield from calls(f)
    yield raised(f, -data())
    yield from calls(f)


@twins
def test_unused_operation_raises_between_two_writes(compile):
    before, after = torch.zeros(()), torch.zeros(())

    @compile
    def f(x, index):
        before.add_(1)
        x[index]
        after.add_(1)
        return x + 1

    yield from calls(f, torch.tensor([1]))
    yield raised(f, data(), torch.tensor([9])), before, after
    yield from calls(f, torch.tensor([1]))


@twins
def test_unused_draw_still_moves_the_stream(compile):
    @compile
    def f(x):
        torch.randn(5)
        first, second = torch.rand(3), torch.rand(3)
        return x * second - first

    yield from calls(f)
    torch.manual_seed(3)
    yield from calls(f)


@twins
def test_generator_argument_is_swapped(compile):
    f = compile(lambda x, own: x + torch.randn(3, generator=own))
    first, second = torch.Generator().manual_seed(2), torch.Generator().manual_seed(3)
    for own in (first, second, None, first):
        yield from calls(f, own)

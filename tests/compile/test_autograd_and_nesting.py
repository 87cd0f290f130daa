"""Replays keep autograd's behaviour, and compose with threads, transforms and each other."""

import copy
import functools
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from support.hazards import CALLS, calls, data, network, raised, training_step, twins

import rushlight as torch
from rushlight import nn, optim
from rushlight.func import grad, jvp, vmap

pytestmark = pytest.mark.filterwarnings("ignore")

# Autograd


@twins
def test_backward_runs_after_many_later_calls(compile):
    model = network()
    f, x = compile(lambda h: model(h).sin() * h), data().requires_grad_()
    states = list(itertools.accumulate(CALLS, lambda h, _: f(h) + x, initial=x))
    for state in (states[-1], states[8]):
        yield torch.autograd.grad(state.sum(), (x, model[0].weight), retain_graph=True)


@twins
def test_backward_inside_accumulates_and_runs_later_hooks(compile):
    w = data(3).requires_grad_()
    f = compile(lambda x: (x * w).sin().sum().backward())
    for _ in CALLS:
        w.grad = None
        yield f(data()), w.grad
    yield from (w.grad for _ in calls(f))
    with w.register_hook(lambda g: g * 10):
        yield from (w.grad for _ in calls(f))


@twins
def test_double_backward_outside(compile):
    f = compile(lambda x: (x.sin() * x).square().sum())
    for second in [False] * 16 + [True] * 4:
        x = data().requires_grad_()
        (slope,) = torch.autograd.grad(f(x), x, create_graph=second)
        yield slope, second and torch.autograd.grad(slope.square().sum(), x)


@twins
def test_writes_that_spoil_a_saved_tensor_are_still_caught(compile):
    w = data(3).requires_grad_()
    saves, writes = compile(lambda x: (x * w).sum()), compile(lambda x: x.mul_(2).add_(1))
    for _ in CALLS:
        x = data()
        inside, outside = saves(x), (x * w).sum()
        writes(x)
        yield raised(inside.backward)[0], raised(outside.backward)[0]


@twins
def test_outputs_have_separate_graphs_and_unused_inputs_get_no_gradient(compile):
    f = compile(lambda a, b: (a.exp(), b.sqrt(), (a * b).detach()))
    for _ in CALLS:
        a, b = data().requires_grad_(), torch.zeros(4, 3, requires_grad=True)
        outputs = f(a, b)
        outputs[0].sum().backward()
        yield outputs, a.grad, b.grad
        outputs[1].sum().backward()
        yield a.grad, b.grad


@twins
def test_custom_function_keeps_its_backward(compile):
    class Reversed(torch.autograd.Function):
        strength = 1.0
        forward = staticmethod(lambda ctx, x: x.round())
        backward = staticmethod(lambda ctx, gradient: -Reversed.strength * gradient)

    f, w = compile(lambda x: Reversed.apply(x * w).square().sum()), data(3).requires_grad_()
    for Reversed.strength in (1.0, 2.0):
        yield from (torch.autograd.grad(y, w) for y in calls(f))


@twins
def test_hook_and_retain_grad_inside_the_function(compile):
    w = data(3).requires_grad_()

    @compile
    def f(x):
        hidden = x * w
        hidden.register_hook(lambda g: g * x)
        hidden.retain_grad()
        return hidden, hidden.sin().sum()

    for hidden, loss in calls(f):
        loss.backward()
        yield hidden.grad, w.grad


# Composition


@twins
def test_generator_function_stays_lazy(compile):
    @compile
    def powers(x):
        for k in range(3):
            yield x**k + torch.rand(3)

    for _ in CALLS:
        x = data()
        for y in powers(x):
            yield y, x.add_(torch.rand(3))


@twins
def test_threads_call_one_function_at_once(compile):
    weight = data(200, 200) / 200
    f = compile(lambda x: ((x @ weight).sin() @ weight + x).sum(0)[:3])
    with ThreadPoolExecutor(4) as pool:
        yield list(pool.map(f, [data(200, 200) for _ in range(48)]))


@twins
def test_function_hands_work_to_another_thread(compile):
    with ThreadPoolExecutor(1) as pool:
        yield from calls(compile(lambda x: pool.submit(torch.sin, x * 2).result() + 1))


@twins
def test_recursion(compile):
    @compile
    def reduce(x, depth):
        return x.sin() * gain if depth == 0 else reduce(x + 1, depth - 1) - reduce(x, depth - 1)

    gain = 1.0
    for depth in (2, 3, 0):
        yield from calls(reduce, depth)
    gain = 2.0
    yield from calls(reduce, 2)


@twins
def test_inner_compiled_function_warms_up_first_and_then_changes(compile):
    state = SimpleNamespace(gain=2.0)
    inner = compile(lambda x: x * state.gain)
    outer = compile(lambda x: inner(x).sin() + inner(x + 1))
    yield from calls(inner)
    yield from calls(outer)
    state.gain = 3.0
    yield from calls(outer)


@twins
def test_warm_function_is_called_under_vmap_and_grad(compile):
    f = compile(lambda x: (x.sin() * x).sum() / len(x))
    yield from calls(f)
    yield from (vmap(f)(data(2, 4, 3)) for _ in CALLS)
    yield from calls(grad(f))
    yield from calls(f)


@twins
def test_transforms_run_inside_the_function(compile):
    w = data(3)
    yield from calls(compile(vmap(grad(lambda row: (row * w).sin().prod()))))
    yield from calls(compile(lambda x: jvp(torch.tanh, (x,), (x * w,))))


@twins
def test_deep_copy_of_a_warm_module_has_its_own_weights(compile):
    f = compile(network())
    yield from calls(f)
    twin = copy.deepcopy(f)
    for p in twin.parameters():
        p.detach().mul_(2)
    yield from zip(calls(twin), calls(f), strict=True)


@twins
def test_state_dict_and_mode_pass_through_a_compiled_module(compile):
    f, other = (compile(nn.Sequential(network(), nn.Dropout())) for _ in range(2))
    yield from calls(f)
    yield {key.removeprefix("_orig_mod."): value for key, value in f.state_dict().items()}
    f.load_state_dict(other.state_dict())
    yield from calls(f.eval())


@twins
def test_profile_and_trace_functions_are_left_in_place(compile):
    f = compile(lambda x: x.sin() + 1)
    for get, put in [(sys.getprofile, sys.setprofile), (sys.gettrace, sys.settrace)]:
        previous, watcher = get(), lambda *event: None
        put(watcher)
        try:
            results = list(calls(f)), get() is watcher
        finally:
            put(previous)
        yield results


# TorchScript's entry points


@functools.partial(twins, compile=lambda f: torch.jit.trace(f, torch.ones(4, 3)))
def test_traced_module_shares_and_trains_its_parameters(compile):
    model = network()
    f, optimizer = compile(model), optim.SGD(model.parameters(), lr=0.1)
    yield from calls(training_step(f, optimizer))
    yield f(data(7, 3)), f.state_dict()


@functools.partial(twins, compile=torch.jit.script)
def test_scripted_function_follows_its_data(compile):
    def shrink(x, limit: float):
        while bool(x.max() > limit):
            x = x / 2
        return x

    f = compile(shrink)
    yield from calls(f, 2.0)
    yield f(data() * 50, 2.0), f(data(), 0.1)

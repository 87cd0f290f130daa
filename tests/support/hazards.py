"""Scenarios in which something changes after a compiled function has warmed up.

Each test is a generator that runs twice from the same seeds, once with a `compile` that does
nothing and once with the real one. What it yields must agree, both at that moment and at the end.
Keep the compiled functions free of anything but their hazard: a counter or a print inside one
would make it fall back to eager, and the test would then pass for the wrong reason.
"""

import cmath
import random

import numpy as np
import pytest

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import nn

CALLS = range(16)  # Enough to finish any warm-up, and to replay several times.
INPUTS = torch.Generator()


def data(*shape):
    """New values in [0.5, 1.5), 4 by 3 by default, that leave the global random stream alone."""
    return torch.rand(shape or (4, 3), generator=INPUTS) + 0.5


def calls(f, *args, **kwargs):
    return (f(data(), *args, **kwargs) for _ in CALLS)


def raised(f, *args):
    with pytest.raises(Exception) as caught:
        f(*args)
    return caught.type.__name__, str(caught.value)


def network():
    return nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))


def facts(value):
    """What can be seen of a value, as a flat list."""
    if isinstance(value, torch.Tensor):
        strides = [step for step, size in zip(value.stride(), value.shape, strict=True) if size > 1]
        flags = value.requires_grad, value.is_leaf, value.is_inference()
        layout = f"{type(value).__name__} {value.dtype} {tuple(value.shape)} {strides} {flags}"
        return [layout, *value.detach().flatten().tolist()]
    if isinstance(value, dict):
        return ["dict", *facts(list(value.items()))]
    if isinstance(value, list | tuple):
        return [f"{type(value).__name__} of {len(value)}", *(f for v in value for f in facts(v))]
    return [value]


def agree(a, b):
    if type(a) is type(b) and isinstance(a, float | complex):
        return cmath.isclose(a, b, rel_tol=1e-4, abs_tol=1e-5) or (a != a and b != b)
    return type(a) is type(b) and a == b


def observe(scenario, compile):
    for seed in (torch.manual_seed, random.seed, np.random.seed):
        seed(0)
    INPUTS.manual_seed(1)
    steps = scenario(compile)
    with torch.enable_grad():  # Keeps a leaked grad mode from reaching other tests.
        seen = [(f"line {steps.gi_frame.f_lineno}", value, facts(value)) for value in steps]
    streams = torch.rand(2), random.random(), np.random.rand()
    return [
        *((place, then) for place, _, then in seen),
        *((f"{place}, seen again at the end", facts(value)) for place, value, _ in seen),
        ("the next random numbers", facts(streams)),
    ]


def twins(scenario, compile=torch.compile):
    def test():
        eager, compiled = observe(scenario, lambda f: f), observe(scenario, compile)
        for step, ((place, want), (_, got)) in enumerate(zip(eager, compiled, strict=True)):
            same = len(got) == len(want) and all(map(agree, got, want))
            assert same, f"step {step}, {place}:\ncompiled {got[:30]}\neager    {want[:30]}"

    return test


def training_step(model, optimizer):
    def step(x):
        optimizer.zero_grad()
        loss = F.mse_loss(model(x), x.sin())
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step

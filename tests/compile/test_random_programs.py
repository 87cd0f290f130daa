"""Seeded programs of arithmetic, views, writes, products, draws and gradients."""

import random

import pytest
from support.bits import facts, twins
from support.operations import SAMPLES

import rushlight as torch

SHAPES = [(1, 1), (3, 3), (4, 5), (2, 130), (7, 70), (1, 300), (70, 70), (150, 131)]
SPECIAL = [0.0, -0.0, float("inf"), float("nan")]


def pointwise_of(count):
    """The table's operations that take this many real tensors, and give one like them."""
    found = {}
    for sample in SAMPLES:
        flags = sample.in_place, sample.random, sample.bookkeeping, sample.around, sample.reads_data
        if any(flags) or sample.uninitialized or sample.data_dependent or "." in sample.name:
            continue
        args, kwargs = sample.build()
        if len(args) == count and not kwargs and all(map(torch.is_tensor, args)):
            found[sample.name] = sample.function
    first = torch.ones(2, 5, requires_grad=True)
    probes = [[first, torch.ones(shape)][:count] for shape in ((5,), (2, 5))]
    return [each for each in found.values() if all(keeps_shape(each, probe) for probe in probes)]


def keeps_shape(function, probes):
    try:
        result = function(*probes)
        result.sum().backward()
        return result.shape == (2, 5) and result.dtype is torch.float32
    except (RuntimeError, TypeError, ValueError, AttributeError, IndexError):
        return False


UNARY, BINARY = pointwise_of(1), pointwise_of(2)
# Each takes two tensors of the program's shape, and gives another.
STEPS = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: b - 0.3 * a,
    lambda a, b: a * b,
    lambda a, b: a / b,
    lambda a, b: 2 / a,
    lambda a, b: -(a**2),
    lambda a, b: a.abs().clamp(0.2, 1.5),
    lambda a, b: a.clamp(min=b).minimum(-a),
    lambda a, b: a.maximum(b).clamp(max=0.0),
    lambda a, b: a.relu(),
    lambda a, b: torch.where(a < b, a, 1 - b),
    lambda a, b: torch.where(a * b <= 0.5, 2.0, b) + (a > 0),
    lambda a, b: torch.where(a[:1] <= b[:, :1], a, b),
    lambda a, b: a * b[0] + b[:, -1:],
    lambda a, b: a - b.mean(),
    lambda a, b: a.T.contiguous().T + b,
    lambda a, b: (a.double() / 3).to(a.dtype),
    lambda a, b: a @ (b.T @ a).tanh(),
    lambda a, b: (a @ b[0])[:, None] * b,
    lambda a, b: torch.nn.functional.linear(a, b, b[:, 0].contiguous()).sin() @ b,
    lambda a, b: a + torch.randn_like(b),
    lambda a, b: a.softmax(-1) + torch.ones(a.shape[1], dtype=a.dtype),
    lambda a, b: torch.cat([a[:, 1:], b[:, :1]], 1),
    lambda a, b: a.clone().mul_(2).add_(b),
]
WRITES = [
    lambda a, b: a.add_(b * 1),
    lambda a, b: a[:, ::2].mul_(0.5),
    lambda a, b: a[0].copy_(b[-1] + 1),
    lambda a, b: a.__setitem__((slice(None), slice(1, None)), a[:, :-1] + b[:, 1:]),
    lambda a, b: a.T[-1].fill_(0.25),
    lambda a, b: a.clamp_(-1, 1),
]


def draw_program(rng, writes):
    steps = []
    for count in range(3, 3 + rng.randint(4, 30)):
        unary, binary, kind = rng.choice(UNARY), rng.choice(BINARY), rng.random()
        step = (lambda a, b, f=unary: f(a)) if kind < 0.1 else binary if kind < 0.2 else None
        is_write = writes and kind > 0.85
        step = rng.choice(WRITES) if is_write else step or rng.choice(STEPS)
        steps.append(
            (
                step,
                count - 1 if rng.random() < 0.6 else rng.randrange(count),
                rng.randrange(count),
                is_write,
            )
        )
    return steps


def run(steps, values):
    values = list(values)
    for step, first, second, is_write in steps:
        target = values[first]
        result = step(target, values[second])
        values.append(target if is_write else result)
    return values[-1], values[len(values) // 2]


def maker_of_inputs(rng, requires_grad):
    shape, dtype = rng.choice(SHAPES), rng.choice([torch.float32, torch.float64])
    is_transposed, has_specials = rng.random() < 0.2, rng.random() < 0.3

    def make(call):
        stream = torch.Generator().manual_seed(call)
        inputs = [torch.randn(shape, dtype=dtype, generator=stream) for _ in range(3)]
        for place, each in enumerate(inputs if has_specials else ()):
            each[0, place % shape[1]] = SPECIAL[(call + place) % 4]
        if is_transposed:
            inputs[1] = inputs[1].T.contiguous().T
        return [each.requires_grad_(requires_grad) for each in inputs]

    return make


@pytest.mark.parametrize("seed", range(150))
def test_views_and_writes(seed):
    rng = random.Random(seed)
    steps = draw_program(rng, writes=True)
    assert twins(lambda *inputs: run(steps, inputs), maker_of_inputs(rng, False)).replays == 3


@pytest.mark.parametrize("seed", range(150))
def test_gradients_inside(seed):
    rng = random.Random(seed)
    steps = draw_program(rng, writes=False)

    def function(*inputs):
        last, middle = run(steps, inputs)
        (last.sum() + middle.mean()).backward()
        return last.detach()

    assert twins(function, maker_of_inputs(rng, True)).replays == 3


@pytest.mark.parametrize("seed", range(40))
def test_gradients_from_outside(seed):
    rng = random.Random(seed)
    steps, make = draw_program(rng, writes=False), maker_of_inputs(rng, True)
    compiled = torch.compile(run)
    for call in range(5):
        found = []
        for function in (run, compiled):
            inputs = make(call)
            torch.manual_seed(call)
            function(steps, inputs)[0].sum().backward()
            found.append(facts(inputs))
        assert found[0] == found[1]
    assert torch.compiler.explain(compiled).replays == 3

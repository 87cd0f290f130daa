"""Every operation's tangent, against finite differences, and its derivatives in batches."""

import pytest
from support.calls import COMPUTING, as_function, assert_close, stacked, tensors_of

import rushlight as torch
from rushlight.func import jvp, vjp, vmap

pytestmark = pytest.mark.filterwarnings("ignore")

STEP = 1e-6


def is_inexact(tensor):
    return tensor.is_floating_point() or tensor.is_complex()


class Problem:
    """A sample as a function from its differentiable arguments to its differentiable results."""

    def __init__(self, sample):
        self.sample, self.whole = sample, as_function(sample)
        self.tensors = tensors_of(sample, 0, requires_grad=True)
        self.places = [i for i, x in enumerate(self.tensors) if x.requires_grad]
        self.kept = [i for i, y in enumerate(self.whole(*self.tensors)) if y.requires_grad]
        self.primals = self.at(0)

    def at(self, seed):
        tensors = tensors_of(self.sample, seed)
        return tuple(tensors[i] for i in self.places)

    def direction(self, seed):
        return tuple(
            (y - x).nan_to_num(0, 0, 0) for x, y in zip(self.primals, self.at(seed), strict=True)
        )

    def __call__(self, *values):
        given = dict(zip(self.places, values, strict=True))
        results = self.whole(*[given.get(i, x) for i, x in enumerate(self.tensors)])
        return tuple(results[i] for i in self.kept)


def differences(function, primals, tangents):
    above, below = (
        function(*[x + sign * STEP * t for x, t in zip(primals, tangents, strict=True)])
        for sign in (1, -1)
    )
    return [(a - b) / (2 * STEP) for a, b in zip(above, below, strict=True)]


DIFFERENTIABLE = [
    sample
    for sample in COMPUTING
    if any(x.requires_grad for x in tensors_of(sample, 0, requires_grad=True))
]


@pytest.mark.parametrize("sample", DIFFERENTIABLE, ids=str)
def test_derivatives_in_each_mode_and_in_batches(sample):
    problem = Problem(sample)
    primals, directions = problem.primals, [problem.direction(seed) for seed in (1, 2)]
    values, pull_back = vjp(problem, *primals)
    weights = [tuple(torch.full_like(y, k).cumsum(-1).sin() for y in values) for k in (1, 2)]
    assert_close(vmap(pull_back)(tuple(stacked(weights))), stacked(map(pull_back, weights)))

    def push(*tangents):
        return jvp(problem, primals, tangents)[1]

    pushed = [push(*direction) for direction in directions]
    if all(y.dtype in (torch.float64, torch.complex128) for y in values):
        assert_close(pushed[0], differences(problem, primals, directions[0]), 1e-5)
    assert_close(vmap(push)(*stacked(directions)), stacked(pushed))

    def gradient(*at):
        return vjp(problem, *at)[1](weights[0])

    def bend(*tangents):
        return jvp(gradient, primals, tangents)[1]

    bent = [bend(*direction) for direction in directions]
    if all(y.dtype in (torch.float64, torch.complex128) for y in values):
        assert_close(bent[0], differences(gradient, primals, directions[0]), 1e-4)
    assert_close(vmap(bend)(*stacked(directions)), stacked(bent))

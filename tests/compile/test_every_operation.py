"""A replay of each operation, and of its derivative, has the bits of the eager call."""

from inspect import isdatadescriptor

import pytest
from support.bits import twins
from support.operations import SAMPLES, tensors_in

import rushlight as torch

pytestmark = pytest.mark.filterwarnings("ignore")

PLAIN = [each for each in SAMPLES if not (each.bookkeeping or each.uninitialized or each.around)]
# They reshape an argument in place, read a place in memory or an array, or warn.
EAGER = """
as_strided_ squeeze_ unsqueeze_ t_ transpose_ swapaxes_ swapdims_
as_strided_scatter from_numpy range
"""
# The elements decide how many of them these select.
SELECTING = (
    "masked_scatter masked_scatter_ nonzero_static histc histogram histogramdd embedding_bag"
)


def function_of(sample):
    name = sample.name.rpartition(".")[2]
    return (
        (lambda tensor: getattr(tensor, name))
        if isdatadescriptor(sample.operation)
        else sample.function
    )


def check_replays(sample, explanation, also_selecting=""):
    name = sample.name.rpartition(".")[2]
    if name in EAGER.split():
        assert explanation.replays == 0 and explanation.reason
    elif not (
        sample.data_dependent
        or sample.reads_data
        or name in f"{SELECTING} {also_selecting}".split()
    ):
        assert explanation.replays == 3, str(explanation)


@pytest.mark.parametrize("sample", PLAIN, ids=str)
def test_a_call_replays(sample):
    function = function_of(sample)
    explanation = twins(lambda a, k: function(*a, **k), lambda call: sample.build(seed=call))
    check_replays(sample, explanation)


@pytest.mark.parametrize(
    "sample", [each for each in PLAIN if each.differentiable and not each.in_place], ids=str
)
def test_a_gradient_replays(sample):
    function = function_of(sample)

    def gradients(args, kwargs):
        inputs = [each for each in tensors_in((args, kwargs)) if each.requires_grad]
        results = [each for each in tensors_in(function(*args, **kwargs)) if each.requires_grad]
        total = sum(each.abs().square().sum() for each in results)
        return torch.autograd.grad(total, inputs, allow_unused=True)

    explanation = twins(gradients, lambda call: sample.build(seed=call, requires_grad=True))
    check_replays(sample, explanation, "index_put")

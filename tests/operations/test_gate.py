"""No operation escapes a handler, and none reads an element behind its back."""

from collections import Counter

import pytest
from support.operations import SAMPLES, tensors_in
from support.operations.declared import load_families, takes_out

import rushlight as torch
from rushlight import _C
from rushlight._dispatch.handlers import TRANSFORM, Handler
from rushlight._dispatch.primitives import map_tensors, written_by

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


class Counting(Handler):
    rank = TRANSFORM  # lower ranks are not shown what runs the program's own code

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    @staticmethod
    def rule_for(op):
        return Counting.count

    def count(self, op, *args):
        self.counts[op.identifier] += 1
        return op(*args)


def counted(sample):
    calls = [sample.build()]
    if takes_out(sample):
        args, kwargs = sample.build()
        out = map_tensors(torch.empty_like, sample.function(*args, **kwargs))
        calls.append((args, kwargs | {"out": out}))
    with Counting() as handler:
        for args, kwargs in calls:
            sample.function(*args, **kwargs)
    return handler.counts


def test_every_declaration_is_seen():
    seen = set().union(*map(counted, SAMPLES))
    declared = {
        op.identifier + "_" * op.implied_in_place
        for family in load_families()
        for op in family.forms
        if op.is_function or op.is_method or op.is_property
        if op.declaration.kind.name not in ("Query", "Control")
    }
    assert sorted(declared - seen) == []


def hidden(tensor):
    """A wrapper, which has no elements for a call that misses the gate to read."""
    geometry = tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype
    return _C._make_wrapper(torch.Tensor, *geometry, [tensor], tensor.is_meta)


def shown(tensor):
    return tensor._payload[0] if tensor._payload else tensor


class Unwrapping(Handler):
    rank = TRANSFORM

    @staticmethod
    def rule_for(op):
        return Unwrapping.compute

    def compute(self, op, *args):
        given = {id(shown(tensor)): tensor for tensor in written_by(op, args)}
        result = op(*map_tensors(shown, args))
        return map_tensors(lambda x: given[id(x)] if id(x) in given else hidden(x), result)


# Printing hides from handlers on purpose.
COMPUTED = [each for each in SAMPLES if not each.bookkeeping and each.name != "Tensor.__repr__"]


@pytest.mark.parametrize("sample", COMPUTED, ids=str)
def test_elements_are_reached_only_through_the_gate(sample):
    def outcome(args, kwargs):
        torch.manual_seed(0)
        return sample.function(*args, **kwargs), args

    expected = outcome(*sample.build())
    arguments = map_tensors(hidden, sample.build())
    with Unwrapping():
        result = outcome(*arguments)
    for ours, real in zip(tensors_in(result), tensors_in(expected), strict=True):
        assert (shown(ours).shape, ours.dtype) == (real.shape, real.dtype)
        assert sample.uninitialized or shown(ours).allclose(real, equal_nan=True)

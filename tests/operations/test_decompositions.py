"""Each fused operation against its decomposition, on every call that the samples make of it."""

from functools import cache
from math import inf, nan

import pytest
from support.operations import SAMPLES, tensors_in
from support.operations.declared import load_families

import rushlight as torch
from rushlight._dispatch.handlers import Handler
from rushlight._dispatch.primitives import map_tensors

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

DECOMPOSED = [
    op.identifier
    for family in load_families()
    for op in family.ops
    if getattr(op.declaration, "decomposition", None)
]


def copied(args, dtype=None):
    def copy(tensor):
        values = tensor.detach().to(dtype if tensor.is_floating_point() else None, copy=True)
        return values.requires_grad_(tensor.requires_grad)

    return map_tensors(copy, args)


class Collector(Handler):
    def __init__(self):
        super().__init__()
        self.calls = {identifier: [] for identifier in DECOMPOSED}

    def collect(self, op, *args):
        self.calls[op.identifier].append(copied(args))
        return op(*args)

    @staticmethod
    def rule_for(op):
        return op.decomposition and Collector.collect


class Counter(Handler):
    def __init__(self):
        super().__init__()
        self.seen = []

    @staticmethod
    def rule_for(op):
        return lambda self, op, *args: self.seen.append(op) or op(*args)


@cache
def calls():
    collector = Collector()
    private = {f"_C.{torch._C._primitive(identifier).name}" for identifier in DECOMPOSED}
    for sample in SAMPLES:
        if sample.name not in private and (sample.bookkeeping or sample.name.startswith("_C.")):
            continue
        args, kwargs = sample.build(
            requires_grad=not sample.in_place or "batch_norm" in sample.name
        )
        with collector:
            sample.function(*args, **kwargs)
    return collector.calls


def derivatives(function, args, order):
    """The results, the arguments afterwards, and gradients up to `order`, by fixed weights."""
    result = function(*args)
    leaves = [each for each in tensors_in(args) if each.requires_grad]
    found, values = [result, tensors_in(args)], tensors_in(result)
    for step in range(order):
        if not (values := [each for each in values if each.requires_grad]):
            break
        total = sum(
            (each + torch.arange(each.numel()).view_as(each)).sin().sum() for each in values
        )
        values = torch.autograd.grad(
            total, leaves, create_graph=step + 1 < order, materialize_grads=True
        )
        found.append(values)
    return found


def assert_agree(identifier, args, order, dtype=None, **tolerances):
    op = torch._C._primitive(identifier)
    fused, parts = (
        derivatives(each, copied(args, dtype), order) for each in (op, op.decomposition)
    )
    torch.testing.assert_close(parts, fused, **tolerances)


@pytest.mark.parametrize("identifier", DECOMPOSED)
@pytest.mark.parametrize("order", [0, 1, 2])
def test_results_and_derivatives_agree(identifier, order):
    assert calls()[identifier]
    # Its kernel has no second derivative, as in PyTorch.
    order = min(order, 1) if identifier == "ctc_loss" else order
    for args in calls()[identifier]:
        assert_agree(identifier, args, order, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("identifier", DECOMPOSED)
def test_second_derivatives_match_differences(identifier):
    op = torch._C._primitive(identifier)
    for args in map(copied, calls()[identifier]):
        leaves = [each for each in tensors_in(args) if each.requires_grad]
        if not (leaves and any(each.requires_grad for each in tensors_in(op(*args)))):
            continue
        directions = [torch.arange(each.numel()).view_as(each).double().cos() for each in leaves]

        def slope(step, args=args, leaves=leaves, directions=directions):
            moved = {id(x): x + step * d for x, d in zip(leaves, directions, strict=True)}
            results = op.decomposition(*map_tensors(lambda x: moved.get(id(x), x), args))
            total = sum(each.sum() + each.square().sum() for each in tensors_in(results))
            # The gradient of the CTC loss is not that of its value, so this one is differenced.
            total = results.sum() if identifier == "ctc_loss" else total
            return torch.autograd.grad(total, step, create_graph=True)[0]

        zero, before, after = (
            torch.tensor(at, dtype=torch.float64, requires_grad=True) for at in (0, -1e-6, 1e-6)
        )
        (curvature,) = torch.autograd.grad(slope(zero), zero, materialize_grads=True)
        expected = (slope(after) - slope(before)) / 2e-6
        torch.testing.assert_close(curvature, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("identifier", DECOMPOSED)
def test_no_element_is_read_and_the_fused_operation_is_not_called(identifier):
    op = torch._C._primitive(identifier)
    for args in map(copied, calls()[identifier]):
        with Counter() as counter:
            op.decomposition(*args)
        assert op not in counter.seen
        read = [each.name for each in counter.seen if each.kind == "ReadsData"]
        # An optimizer's count of steps is a number that only lives in a tensor.
        assert read == ["item"] * ("step" in op.positions)


@pytest.mark.parametrize(
    "identifier", [name for name in DECOMPOSED if name.endswith("_norm") and "clip" not in name]
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_norms_agree_in_narrower_dtypes(identifier, dtype):
    for args in calls()[identifier]:
        assert_agree(identifier, args, 0, dtype)


def leaf(*values):
    return torch.tensor(values, requires_grad=True)


ROWS = leaf([3e30, -2e30, 4e30], [2e-30, -5e-30, 3e-30], [5.0, 5.0, 5.0])
SCORES = leaf([40.0, 0.0, -inf], [nan, inf, 0.0], [1e4, 1e4, 1e4])
LOGITS, CHANCES = leaf(-inf, inf, 60.0, -60.0, 0.0), leaf(0.0, 1.0, 1.0, 0.0, 0.5)
HEADS, BLIND = ROWS.detach().sin()[None, None].requires_grad_(), torch.tensor([[0], [-inf], [0]])
FRAMES = torch.tensor([[0.5, 0.5, 0], [0.2, 0.3, 0.5]]).double().log().expand(3, 2, 3)
FRAMES.requires_grad_()
EXTREMES = [
    ("layer_norm", ROWS, (3,), None, None, 1e-5, False),
    ("layer_norm", ROWS[:2], (3,), None, None, 0.0, False),
    ("layer_norm", ROWS[:0], (3,), leaf(1.0, 2.0, 3.0), None, 1e-5, False),
    ("rms_norm", ROWS, (3,), None, None),
    ("rms_norm", leaf(1j, 2 + 1j), (2,), None, None),
    ("batch_norm", ROWS.T, None, None, torch.zeros(3), torch.ones(3), True, 0.1, 1e-5, False),
    ("instance_norm", HEADS[0], None, None, torch.zeros(3), torch.ones(3), True, 0.1, 0.1, False),
    ("class_loss", SCORES, torch.tensor([0, -1, 2]), None, -1, "none", True),
    ("class_loss", SCORES, torch.tensor([0, 1, 2]), torch.tensor([2.0, 0, 1]), -1, "mean", True),
    ("class_loss", SCORES.half(), torch.tensor([0, 1, 2]), None, -1, "mean", True),
    ("pair_loss", LOGITS, CHANCES, 5, "none", 0.0),
    ("pair_loss", leaf(0.0, 1.0, 0.0, 1e-38, 0.5), CHANCES, 4, "none", 0.0),
    ("pair_loss", leaf(1e30, 1e-30, -3.0), torch.zeros(3), 2, "none", 1e-20),
    ("pair_loss", CHANCES, CHANCES[:1], 0, "mean", 0.0),
    ("attention", HEADS, HEADS, HEADS, BLIND, True, 1.0),
    ("attention", HEADS, HEADS, HEADS, BLIND[:2], True, 1.0),
    ("masked_softmax", (ROWS.sin() + BLIND)),
    ("euclidean_distances", HEADS, ROWS.sin()),
    ("ctc_loss", FRAMES, torch.tensor([2, 1, 1]), (3, 3), (1, 2), 0, True),
    ("ctc_loss", FRAMES, torch.tensor([1]), (0, 2), (0, 1), 0, False),
]


@pytest.mark.parametrize("call", EXTREMES, ids=lambda call: call[0])
def test_they_agree_at_the_extremes(call):
    op = torch._C._primitive(call[0])
    found = []
    for function in (op.decomposition, op):
        args = copied(call[1:])
        result = function(*args)
        leaves = [each for each in tensors_in(args) if each.requires_grad]
        if result is not None:
            result.backward(torch.arange(1, result.numel() + 1).view_as(result).sin().to(result))
        found.append([result, tensors_in(args), [each.grad for each in leaves]])
    torch.testing.assert_close(*found, rtol=1e-5, atol=1e-37, equal_nan=True)


@pytest.mark.parametrize(
    "call",
    [
        ("layer_norm", ROWS, (3,), torch.ones(1), None, 1e-5, False),
        ("layer_norm", ROWS, (2,), None, None, 1e-5, False),
        ("layer_norm", ROWS.long(), (3,), None, None, 1e-5, False),
        ("group_norm", ROWS, 2, None, None, 1e-5, False),
        ("group_norm", ROWS, 1, torch.ones(1), None, 1e-5, False),
        ("batch_norm", ROWS, None, None, None, None, False, 0.1, 1e-5, False),
        ("pair_loss", CHANCES * 2, CHANCES, 4, "none", 0.0),
        ("pair_loss", CHANCES, CHANCES, 0, "all", 0.0),
        ("class_loss", SCORES, torch.tensor([0, 1, 2]), torch.ones(4), -1, "mean", True),
        ("recurrent_layer", 0, False, ROWS, ROWS[:1], None, ROWS, ROWS, None, None),
        ("ctc_loss", FRAMES, torch.tensor([1]), (4, 2), (0, 1), 0, False),
    ],
    ids=lambda call: call[0],
)
def test_both_refuse_bad_arguments_alike(call):
    op = torch._C._primitive(call[0])
    with pytest.raises((RuntimeError, ValueError)) as fused:
        op(*call[1:])
    with pytest.raises(fused.type):
        op.decomposition(*call[1:])


@pytest.mark.parametrize(
    "loss",
    [
        lambda x: torch.nn.functional.mse_loss(x, x.detach() * 2),
        lambda x: torch.linalg.inv(x).sum(),
        lambda x: x.cumprod(0).sum(),
    ],
)
def test_no_handler_sees_what_a_derivative_does_in_python(loss):
    x = leaf([2.0, 1.0], [1.0, 3.0])
    total = loss(x)
    with Counter() as counter:
        torch.autograd.grad(total, x, create_graph=True)
    assert [op for op in counter.seen if op.kind != "Graph"] == []

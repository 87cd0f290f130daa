"""The table of operations is complete, and what it says of each sample is true."""

import inspect

import numpy as np
import pytest
from support.operations import SAMPLES, tensors_in
from support.operations.declared import composite_operations, native_operations

import rushlight as torch

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


def samples(condition=lambda sample: True):
    return pytest.mark.parametrize("sample", list(filter(condition, SAMPLES)), ids=str)


def run(sample, args, kwargs):
    """The results, or for an assignment its target."""
    torch.manual_seed(0)
    result = sample.function(*args, **kwargs)
    return tensors_in(args[0] if result is None and sample.in_place else result)


def identity(operation):
    """The same for all the spellings of an operation."""
    is_in_place = operation.__name__.endswith("_")
    return id(inspect.unwrap(operation)), is_in_place


@pytest.mark.parametrize("operations", [native_operations, composite_operations])
def test_no_operation_lacks_a_sample(operations):
    sampled = {identity(sample.operation) for sample in SAMPLES}
    assert [name for name, each in operations().items() if identity(each) not in sampled] == []


@samples()
def test_flags_for_drawing_and_writing(sample):
    for dtype in (torch.float32, torch.float64):
        args, kwargs = sample.build(dtype)
        inputs = tensors_in((args, kwargs))
        before = [(x.shape, x.stride(), x.detach().clone()) for x in inputs]
        versions = [x._version for x in inputs]
        state = torch.manual_seed(0).get_state()
        results = run(sample, args, kwargs)
        assert torch.equal(torch.get_rng_state(), state) != sample.random
        is_kept = all(
            (x.shape, x.stride()) == (shape, stride) and x.allclose(values, 0, 0, equal_nan=True)
            for x, (shape, stride, values) in zip(inputs, before, strict=True)
        )
        if not sample.in_place:
            assert is_kept
        elif is_kept:
            # It wrote what was there, or changed a shape to itself.
            assert versions != [x._version for x in inputs] or results[0] is inputs[0]


@samples(lambda sample: not sample.bookkeeping)
def test_flag_for_shapes_that_depend_on_data(sample):
    shapes = {
        tuple(result.shape for result in run(sample, *sample.build(seed=seed))) for seed in range(6)
    }
    assert (len(shapes) > 1) == sample.data_dependent


@samples(lambda sample: not (sample.bookkeeping or sample.uninitialized or sample.random))
def test_single_and_double_precision_agree(sample):
    single, double = (run(sample, *sample.build(dtype)) for dtype in (torch.float32, torch.float64))
    if sample.name == "Tensor.view" and not sample.differentiable:
        assert double[0].numel() == 2 * single[0].numel()
        return
    for narrow, wide in zip(single, double, strict=True):
        np.testing.assert_allclose(
            narrow.cdouble().numpy(force=True), wide.cdouble().numpy(force=True), 2e-4, 2e-4
        )


def with_tensors(value, tensors):
    if isinstance(value, torch.Tensor):
        return next(tensors)
    if type(value) is dict:
        return {key: with_tensors(item, tensors) for key, item in value.items()}
    is_group = type(value) in (list, tuple)
    return type(value)(with_tensors(item, tensors) for item in value) if is_group else value


@samples(lambda sample: sample.differentiable and not sample.bookkeeping)
def test_gradients_match_differences(sample):
    arguments = sample.build(requires_grad=True)
    inputs, elsewhere = tensors_in(arguments), tensors_in(sample.build(seed=1))
    directions = [
        (other - x.detach()).nan_to_num() if x.requires_grad else None
        for x, other in zip(inputs, elsewhere, strict=True)
    ]

    def results_at(distance):
        pairs = zip(inputs, directions, strict=True)
        moved = (x.clone() if way is None else x + distance * way for x, way in pairs)
        results = run(sample, *with_tensors(arguments, moved))
        return [result for result in results if result.requires_grad]

    def score(results):
        total = 0
        for seed, result in enumerate(results):
            parts = torch.view_as_real(result.resolve_conj()) if result.is_complex() else result
            weights = np.random.default_rng(seed).normal(size=tuple(parts.shape))
            total = total + (parts * torch.tensor(weights)).sum()
        return total

    results = results_at(0)
    assert results
    leaves = [(x, way) for x, way in zip(inputs, directions, strict=True) if way is not None]
    slopes = torch.autograd.grad(score(results), [x for x, _ in leaves], materialize_grads=True)
    claimed = sum(
        (slope * way.conj()).real.sum().item()
        for slope, (_, way) in zip(slopes, leaves, strict=True)
    )
    # A cast to fewer digits is linear, and its rounding swamps any short step.
    is_rounded = results[0].dtype.to_real() != torch.float64
    step, tolerance = (1, 0.05) if is_rounded else (1e-6, 1e-5)
    measured = (score(results_at(step)) - score(results_at(-step))).item() / (2 * step)
    assert claimed == pytest.approx(measured, rel=tolerance, abs=tolerance)

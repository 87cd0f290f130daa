"""Every operation that takes `out=`, with destinations of each kind."""

import re
from functools import reduce

import numpy as np
import pytest
from support.operations import SAMPLES, tensors_in
from support.operations.declared import operations_with_out, takes_out

import rushlight as torch

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*deprecated")

CHECKED = list(filter(takes_out, SAMPLES))
WIDER = {
    torch.bool: torch.uint8,
    torch.int32: torch.int64,
    torch.int64: torch.float64,
    torch.float32: torch.float64,
    torch.float64: torch.complex128,
    torch.complex64: torch.complex128,
}
every_sample = pytest.mark.parametrize("sample", CHECKED, ids=str)


def run(sample, dtype=torch.float32, outs=None):
    args, kwargs = sample.build(dtype)
    torch.manual_seed(0)
    if outs is None:
        return sample.function(*args, **kwargs)
    is_single = isinstance(run(sample), torch.Tensor)
    torch.manual_seed(0)
    returned = sample.function(*args, **kwargs, out=outs[0] if is_single else tuple(outs))
    assert list(map(id, tensors_in(returned))) == list(map(id, outs))
    return returned


def as_array(tensor):
    return tensor.cdouble().numpy(force=True)


def assert_same(outs, results, tolerance=0.0):
    for out, result in zip(outs, results, strict=True):
        assert out.shape == result.shape
        np.testing.assert_allclose(as_array(out), as_array(result), tolerance, tolerance)


def strided(result, fill):
    """A canvas, and a part of it with gaps and with its dimensions reversed in memory."""
    canvas = result.new_full((*(size + 1 for size in reversed(result.shape)), 2), fill)
    part = canvas[(*[slice(1, None)] * result.dim(), 1)]
    return canvas, part.permute(list(reversed(range(result.dim()))))


def offset(result, fill):
    canvas = result.new_full((result.numel() + 5,), fill)
    return canvas, canvas[3:-2].view(result.shape)


def written_into(sample, place, results):
    """What the call leaves in such destinations, which is all that it changes in their canvases."""
    found = []
    # An element that is missed, or one that is overwritten, shows against one of the two fills.
    for fill in (0, 1):
        canvases, outs = zip(*(place(result, fill) for result in results), strict=True)
        geometry = [(out.shape, out.stride(), out.data_ptr()) for out in outs]
        run(sample, outs=outs)
        assert geometry == [(out.shape, out.stride(), out.data_ptr()) for out in outs]
        found.append([out.clone() for out in outs])
        for canvas, out in zip(canvases, outs, strict=True):
            out.fill_(fill)
            assert (canvas == fill).all()
    if not sample.uninitialized:
        assert_same(*found)
    return found[0]


def test_no_operation_with_out_goes_unchecked():
    checked = {id(sample.operation) for sample in CHECKED}
    assert [
        name for name, operation in operations_with_out().items() if id(operation) not in checked
    ] == []


@every_sample
def test_strided_destination(sample):
    results = tensors_in(run(sample))
    outs = written_into(sample, strided, results)
    # Draws follow the order of memory, as test_out_rules.py checks.
    if not (sample.uninitialized or sample.random):
        assert_same(outs, results)


@every_sample
def test_offset_destination(sample):
    results = tensors_in(run(sample))
    outs = written_into(sample, offset, results)
    if not sample.uninitialized:
        assert_same(outs, results)


@every_sample
def test_empty_destination_is_resized(sample):
    results = tensors_in(run(sample))
    outs = [result.new_empty(0) for result in results]
    run(sample, outs=outs)
    assert [out.shape for out in outs] == [result.shape for result in results]
    if not sample.uninitialized:
        assert_same(outs, results)


def wider_outs(sample):
    results = tensors_in(run(sample))
    return [torch.ones(result.shape, dtype=WIDER[result.dtype]) for result in results]


@every_sample
def test_wider_destination_is_filled_or_refused_untouched(sample):
    outs = wider_outs(sample)
    try:
        run(sample, outs=outs)
    except RuntimeError as error:
        assert re.search(r"\bout\b", str(error))
        assert all((out == 1).all() for out in outs)
        return
    if sample.random:
        # The dtype decides what is drawn, so the reference is a call that has it all along.
        again = [torch.zeros_like(out) for out in outs]
        run(sample, outs=again)
        assert_same(outs, again)
    elif not sample.uninitialized:
        assert_same(outs, tensors_in(run(sample)), 2e-6)


def is_refused(call):
    try:
        call()
    except RuntimeError:
        return True
    return False


def test_wider_destinations_are_refused_as_pytorch_refuses_them():
    oracle = pytest.importorskip("torch")

    def converted(value):
        if isinstance(value, torch.Tensor):
            return oracle.from_numpy(value.numpy(force=True).copy())
        if isinstance(value, torch.dtype):
            return getattr(oracle, str(value).removeprefix("torch."))
        if isinstance(value, dict):
            return {key: converted(item) for key, item in value.items()}
        return type(value)(map(converted, value)) if isinstance(value, list | tuple) else value

    only_there, only_here = set(), set()
    for sample in (each for each in CHECKED if not each.name.startswith("_")):
        function = reduce(getattr, sample.name.split("."), oracle)
        (args, kwargs), outs = converted((sample.build(torch.float32), wider_outs(sample)))
        out = outs[0] if isinstance(run(sample), torch.Tensor) else tuple(outs)
        try:
            theirs = is_refused(lambda: function(*args, **kwargs, out=out))  # noqa: B023
        except TypeError:
            continue
        ours = is_refused(lambda: run(sample, outs=wider_outs(sample)))  # noqa: B023
        if ours != theirs:
            (only_here if ours else only_there).add(sample.name)
    assert only_here == set()
    # These are cast here, as PyTorch casts in other calls of them or of their kin.
    assert only_there <= {
        "abs", "clamp", "lerp", "matrix_power", "linalg.matrix_power", "fft.ifft", "fft.ihfft",
    }  # fmt: skip

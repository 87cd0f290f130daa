"""Given a sparse argument, any operation raises or gives the result for a dense one."""

import pytest
from support.operations import SAMPLES, tensors_in

import rushlight as torch
from rushlight.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore")

COMPUTING = [s for s in SAMPLES if not (s.bookkeeping or s.uninitialized or s.around)]


def results(sample, position, layout):
    args, kwargs = sample.build(torch.float64)
    args = list(args)
    torch.manual_seed(0)
    if args[position].is_floating_point() and args[position].numel() > 1:
        args[position] = args[position].clone()
        args[position][(0,) * args[position].dim()] = 0
    if layout is not torch.strided:
        args[position] = args[position].to_sparse(layout=layout)
    returned = sample.function(*args, **kwargs)
    return [each.to_dense() for each in tensors_in((returned, args))]


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_no_result_is_wrong(layout):
    wrong, agreed = [], 0
    for sample in COMPUTING:
        for position, value in enumerate(sample.build(torch.float64)[0]):
            if not isinstance(value, torch.Tensor):
                continue
            try:
                found = results(sample, position, layout)
                expected = results(sample, position, torch.strided)
            except (RuntimeError, TypeError, ValueError, IndexError):
                continue
            try:
                assert_close(found, expected, equal_nan=True)
                agreed += 1
            except AssertionError:
                wrong.append((sample.label, position))
    assert wrong == [] and agreed > 200

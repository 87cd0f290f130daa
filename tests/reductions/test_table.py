"""Every entry of the table, on shapes that reach each kernel's paths."""

from pathlib import Path

import numpy as np
import pytest
from reductions.table import TABLE
from support.instruction_sets import assert_tests_pass_on, every_narrower_set
from support.reduction_checks import (
    assert_close,
    assert_derivatives,
    assert_same_bits_on_any_threads,
    normal,
    parts,
)

import rushlight as torch

pytestmark = pytest.mark.filterwarnings("ignore:Mean of empty slice")

# Rows shorter than a vector, with tails, and cascaded; narrow and wide columns.
SHAPES = [(2, 3), (19, 4), (9, 8), (37, 7), (3, 67), (2, 1100), (5, 33, 3)]


def entries(needs=""):
    chosen = [entry for entry in TABLE if needs in entry.takes]
    return pytest.mark.parametrize("entry", chosen, ids=[entry.name for entry in chosen])


def check_values(entry, array, dims, tolerance):
    wide = array.astype(np.result_type(array, np.int64 if array.dtype.kind == "i" else np.float64))
    for dim in dims:
        assert_close(entry.ours(torch.tensor(array), dim), entry.numpy(wide, dim), tolerance)


@entries()
def test_values_match_numpy(entry):
    for shape in SHAPES:
        check_values(entry, normal(*shape), range(len(shape)), 1e-12)
        check_values(entry, normal(*shape, dtype=np.float32), range(len(shape)), 5e-6)


@entries("c")
def test_complex_values(entry):
    check_values(entry, normal(5, 33, 3, dtype=np.complex128), range(3), 1e-12)


@entries("i")
@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_integers_with_ties(entry, dtype):
    check_values(entry, (normal(3, 300, 5) * 3).astype(dtype), range(3), 0)


@entries("s")
def test_several_dimensions_in_any_layout(entry):
    array = normal(3, 4, 5, 6)
    for order in [(0, 1, 2, 3), (3, 2, 1, 0), (0, 2, 3, 1)]:
        for dims in [(0, 1), (1, 2), (0, 2, 3), (3, 1), (0, 1, 2, 3)]:
            result = entry.ours(torch.tensor(array).permute(order), dims)
            assert_close(result, entry.numpy(array.transpose(order), dims))


@entries()
def test_layouts_agree_with_contiguous(entry):
    base = torch.tensor(normal(4, 6, 10))
    for x in [base.mT, base.permute(2, 0, 1), base[1:, ::2, 3:], base[:, :1].expand(4, 3, 10)]:
        for dim in range(-3, 0):
            assert_close(entry.ours(x, dim), entry.ours(x.contiguous(), dim + 3))


@entries()
def test_large_inputs_on_any_number_of_threads(entry):
    for shape in [(35_000, 2), (140, 500)]:
        array = normal(*shape, dtype=np.float32)
        x = torch.tensor(array)
        for dim in range(2):
            assert_same_bits_on_any_threads(lambda x=x, dim=dim: entry.ours(x, dim))
        check_values(entry, array, range(2), 2e-4 if "prod" in entry.name else 2e-5)


@entries("g")
def test_derivatives(entry):
    for dtype in [np.float64] + [np.complex128] * ("c" in entry.takes):
        for dim in (0, -1):
            assert_derivatives(lambda x, dim=dim: entry.ours(x, dim), normal(4, 3, 9, dtype=dtype))


@entries()
def test_meta_tensors_get_the_shapes(entry):
    x = torch.tensor(normal(3, 4))
    for meta, real in zip(parts(entry.ours(x.to("meta"), 1)), parts(entry.ours(x, 1)), strict=True):
        assert (meta.is_meta, meta.shape, meta.dtype) == (True, real.shape, real.dtype)


@entries()
def test_dimension_out_of_range(entry):
    for dim in (2, -3):
        with pytest.raises(IndexError):
            entry.ours(torch.ones(3, 4), dim)


@every_narrower_set
def test_other_instruction_sets(instruction_set):
    chosen = "test_values_match or test_integers or position or fused"
    paths = "reductions", "fft", "nn/test_normalization.py", "nn/test_pooling.py"
    assert_tests_pass_on(instruction_set, [Path(__file__).parents[1] / x for x in paths], chosen)

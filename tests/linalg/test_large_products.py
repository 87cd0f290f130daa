"""Products that are packed into panels, streamed or shared between threads."""

import itertools

import numpy as np
import pytest
from support.instruction_sets import assert_tests_pass_on, every_narrower_set
from support.matrix_checks import assert_close, layouts, normal
from support.reduction_checks import assert_same_bits_on_any_threads

import rushlight as torch
from rushlight.nn import functional as F

# Rows, depth and columns: few rows, few columns, several slabs and blocks, a long depth, none.
SHAPES = [
    (1, 333, 701), (3, 770, 203), (13, 401, 131), (16, 50, 2100), (19, 385, 77), (33, 100, 500),
    (65, 1700, 601), (200, 30, 333), (701, 333, 1), (500, 257, 7), (21, 5000, 35), (70, 9000, 20),
    (1, 1031, 523), (1, 131, 4301), (4099, 140, 1), (600, 1, 500), (2, 40000, 2),
]  # fmt: skip


def whole_numbers(shape, seed=0):
    """Sums of their products are exact in any order, so no misplaced element can hide."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype("float64")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("rows", "depth", "columns"), SHAPES)
def test_every_layout_is_exact(rows, depth, columns, dtype):
    a, b, bias = map(whole_numbers, [(rows, depth), (depth, columns), columns], range(3))
    expected, addend = a @ b, torch.tensor(bias.astype(dtype))
    for left, right in itertools.product(layouts(a.astype(dtype)), layouts(b.astype(dtype))):
        np.testing.assert_array_equal((left @ right).numpy(), expected)
        np.testing.assert_array_equal(F.linear(left, right.T, addend).numpy(), expected + bias)


@pytest.mark.parametrize(("rows", "depth", "columns"), SHAPES)
def test_threads_change_no_bit(rows, depth, columns):
    rng = np.random.default_rng(0)
    a, b = normal(rng, (rows, depth), "float32"), normal(rng, (depth, columns), "float32")
    pairs = list(itertools.product(layouts(a)[:2], layouts(b)[:2]))
    assert_same_bits_on_any_threads(lambda: tuple(left @ right for left, right in pairs))
    assert_close(pairs[0][0] @ pairs[0][1], a.astype("float64") @ b)


@pytest.mark.parametrize(("rows", "depth", "columns"), SHAPES)
def test_equal_rows_and_columns_give_equal_bits(rows, depth, columns):
    rng = np.random.default_rng(0)
    a = np.tile(normal(rng, (1, depth), "float32"), (rows, 1))
    b = np.tile(normal(rng, (depth, 1), "float32"), (1, columns))
    for left, right in itertools.product(layouts(a)[:2], layouts(b)[:2]):
        assert (left @ right).unique().numel() == 1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("rows", "depth", "columns"), SHAPES[:-2])
def test_half_precision_is_rounded_once(rows, depth, columns, dtype):
    a, b, bias = map(whole_numbers, [(rows, depth), (depth, columns), columns], range(3))
    plain, shifted = (torch.tensor(sums).to(dtype) for sums in (a @ b, a @ b + bias))
    addend = torch.tensor(bias).to(dtype)
    lefts, rights = (
        [x, x.T.contiguous().T, torch.stack([x, x], -1)[..., 0]]
        for x in (torch.tensor(a).to(dtype), torch.tensor(b).to(dtype))
    )
    for left, right in itertools.product(lefts, rights):
        assert torch.equal(left @ right, plain)
        assert torch.equal(F.linear(left[None], right.T, addend), shifted[None])
        assert torch.equal(torch.addmm(addend, left, right), shifted)
    assert torch.equal(lefts[0][0] @ rights[0], plain[0])
    assert torch.equal(lefts[0] @ rights[0][:, 0], plain[:, 0])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_half_precision_weight_is_widened_exactly(dtype):
    weights = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)
    spread = F.pad(weights[:, None], (5, 26))
    pick = (torch.arange(32) == 5).to(dtype)
    for matrix in (spread, spread.T.contiguous().T):
        torch.testing.assert_close(F.linear(pick, matrix), weights, rtol=0, atol=0, equal_nan=True)


def test_half_precision_linear_saves_no_widened_weight_and_has_gradients():
    arrays = map(whole_numbers, [(2, 5, 90), (70, 90), 70], range(3))
    wide = [torch.tensor(array, requires_grad=True) for array in arrays]
    narrow = [x.detach().bfloat16().requires_grad_() for x in wide]
    saved, grad = [], torch.tensor(whole_numbers((2, 5, 70), 3))
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        result = F.linear(*narrow)
    assert {x.dtype for x in saved} == {torch.bfloat16}
    expected = torch.autograd.grad(F.linear(*wide), wide, grad)
    for got, want in zip(
        torch.autograd.grad(result, narrow, grad.bfloat16()), expected, strict=True
    ):
        assert torch.equal(got, want.bfloat16())


@pytest.mark.parametrize("shape", [(1, 1, 300_001), (300_001, 1, 1), (70, 1, 4500), (1, 5003, 1)])
def test_outer_and_dot_products_are_exact(shape):
    a, b = whole_numbers(shape[:2]), whole_numbers(shape[1:], 1)
    bias = torch.tensor(whole_numbers(shape[2], 2))
    for left, right in itertools.product(layouts(a), layouts(b)):
        np.testing.assert_array_equal(F.linear(left, right.T, bias).numpy(), a @ b + bias.numpy())
        np.testing.assert_array_equal((left @ right).numpy(), a @ b)


@pytest.mark.parametrize("dtype", ["complex64", "complex128", "int64"])
@pytest.mark.parametrize("shape", [(1, 90, 70), (5, 33, 9), (70, 90, 1), (40, 70, 133), (9, 8, 8)])
def test_complex_and_integer_products_are_exact(shape, dtype):
    def values(shape, seed):
        imaginary = 0 if dtype == "int64" else 1j * whole_numbers(shape, seed + 9)
        return (whole_numbers(shape, seed) + imaginary).astype(dtype)

    a, b, bias = values((2, *shape[:2]), 0), values(shape[1:], 1), values(shape[2], 2)
    for left, right in itertools.product(layouts(a), layouts(b)):
        np.testing.assert_array_equal((left @ right.expand(2, -1, -1)).numpy(), a @ b)
        got = F.linear(left[0], right.T, torch.tensor(bias))
        np.testing.assert_array_equal(got.numpy(), a[0] @ b + bias)


@pytest.mark.parametrize("bits", [22, 24, 27, 62])
def test_integer_products_beyond_float64_are_exact_and_wrap(bits):
    a, b = np.random.default_rng(0).integers(2 ** (bits - 1), 2**bits, (2, 64, 64))
    np.testing.assert_array_equal((torch.tensor(a) @ torch.tensor(b)).numpy(), a @ b)


def test_a_batch_and_a_repeated_factor():
    a, b = whole_numbers((5, 70, 90)), whole_numbers((5, 90, 80), 1)
    np.testing.assert_array_equal((torch.tensor(a) @ torch.tensor(b)).numpy(), a @ b)
    left, right = torch.tensor(a[0, :1]).expand(70, 90), torch.tensor(b[0, :, :1]).expand(90, 80)
    np.testing.assert_array_equal((left @ right).numpy(), left.numpy() @ right.numpy())


@every_narrower_set
def test_other_instruction_sets(instruction_set):
    paths = [__file__, __file__.replace("large_", "")]
    assert_tests_pass_on(instruction_set, paths, "exact or bit or rounded or every_size")

"""The direct, one-tile and iterator paths of a pointwise operation give one answer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import rushlight as torch

DTYPES = [np.bool_, np.uint8, np.int16, np.int64, np.float16, np.float32, np.float64, np.complex64]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def scrambled(shape, dtype, rng):
    """Small whole numbers, with the dimensions in any order in memory and gaps in some."""
    order, steps = rng.permutation(len(shape)), rng.integers(1, 3, len(shape))
    if rng.random() < 0.5:
        order, steps = np.arange(len(shape)), np.ones(len(shape), int)
    whole = np.array(rng.integers(0, 9, [shape[d] * steps[d] for d in order]), dtype)
    return whole.transpose(np.argsort(order))[(*(slice(None, None, s) for s in steps), ...)]


@seeded
@given(
    mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=5, max_dims=6),
    st.sampled_from([1, 1, 7, 150]),
    st.sampled_from(DTYPES),
    st.sampled_from(DTYPES),
    st.integers(0, 999),
)
def test_any_layouts_and_dtypes_agree_with_numpy(shapes, scale, first, second, seed):
    rng = np.random.default_rng(seed)
    back = rng.integers(1, 3)
    a, b = (
        scrambled(
            [n * scale if n > 1 and d == len(shape) - back else n for d, n in enumerate(shape)],
            dtype,
            rng,
        )
        for shape, dtype in zip(shapes.input_shapes, (first, second), strict=True)
    )
    x, y = torch.from_numpy(a), torch.from_numpy(b)
    np.testing.assert_array_equal((x * y).numpy(), a * b)
    np.testing.assert_array_equal((x != y).numpy(), a != b)
    target = scrambled(np.broadcast_shapes(a.shape, b.shape), np.complex128, rng)
    expected = target + b
    torch.from_numpy(target).add_(y)
    np.testing.assert_array_equal(target, expected)
    torch.from_numpy(target).copy_(x)
    np.testing.assert_array_equal(target, np.broadcast_to(a, target.shape))


@pytest.mark.parametrize("shape", [(300, 700), (70_001, 3), (9, 30_001)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_threads_split_strided_work_exactly(shape, dtype):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(0, 99, size).astype(dtype) for size in (shape, shape[::-1]))
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        x, y = torch.from_numpy(a), torch.from_numpy(b).T
        np.testing.assert_array_equal((x - y + x[0]).numpy(), a - b.T + a[0])
        np.testing.assert_array_equal(y.contiguous().numpy(), b.T)
    finally:
        torch.set_num_threads(threads)


def test_every_half_precision_value_converts_as_numpy_does():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    np.testing.assert_array_equal(
        torch.from_numpy(halves).float().numpy(), halves.astype(np.float32)
    )
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = (finite[1:] + finite[:-1]) / 2
    for values in (ties, np.nextafter(ties, np.float32(0)), np.float32([65519.9, -65519.9])):
        np.testing.assert_array_equal(
            torch.from_numpy(values).half().numpy(), values.astype(np.float16)
        )


@pytest.mark.parametrize("rows", [3, 5000])
def test_an_input_inside_the_output_is_read_before_it_is_written(rows):
    x = torch.tensor([1.0, 5.0]).repeat(rows, 1)
    x -= x[:, :1]
    assert x.tolist() == [[0, 4]] * rows
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])


def test_a_pack_hook_runs_after_the_operands_have_been_read():
    x, weight = torch.ones(3, 500), torch.ones(2, 500, requires_grad=True)
    bias = torch.ones(2)

    def shrink(saved):
        bias.set_(torch.zeros(0))
        return saved

    with torch.autograd.graph.saved_tensors_hooks(shrink, lambda saved: saved):
        assert torch.nn.functional.linear(x, weight, bias).tolist() == [[501, 501]] * 3

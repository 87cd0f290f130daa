"""`tensor`, `as_tensor`, `new_tensor` and the constructors from before them."""

import collections

import numpy as np
import pytest

import rushlight as rl


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        (True, rl.bool, True),
        ([], rl.float32, []),
        ([[], []], rl.float32, [[], []]),
        ([True, 2], rl.int64, [1, 2]),
        (((1, 2), [3, 4.5]), rl.float32, [[1, 2], [3, 4.5]]),
        ([True, 2, 0.5, 1j], rl.complex64, [1, 2, 0.5, 1j]),
        ([2**70, 1.0], rl.float32, [2.0**70, 1]),
        ([2**53 + 1], rl.int64, [2**53 + 1]),
        ([1e300], rl.float32, [float("inf")]),
        (range(3), rl.int64, [0, 1, 2]),
        (collections.deque([1, 2.0]), rl.float32, [1, 2]),
        (np.uint16(3), rl.uint16, 3),
        ([0.1, np.float64(0.1)], rl.float64, [0.1, 0.1]),
        ([np.int8(1), 300], rl.int64, [1, 300]),
        ([np.array(1.0), np.array(2.0)], rl.float64, [1, 2]),
        ([np.ones(2, "f4"), np.arange(2.0)[::-1]], rl.float64, [[1, 1], [1, 0]]),
        ([np.ones((0, 3), "i2")], rl.int16, [[]]),
        ([rl.ones(1, dtype=rl.int8), rl.ones((), dtype=rl.uint8)], rl.int16, [1, 1]),
        ([[1, 2], rl.ones(2)], rl.float32, [[1, 2], [1, 1]]),
    ],
)
def test_dtype_is_inferred_from_every_element(data, dtype, values):
    made = rl.tensor(data)
    assert (made.dtype, made.tolist()) == (dtype, values)


@pytest.mark.parametrize(
    ("data", "dtype", "error"),
    [
        ([[1], []], None, ValueError),
        ([[], [1]], None, ValueError),
        ([1, [2]], None, TypeError),
        ([[1], 2], None, TypeError),
        ([np.ones(2), np.ones(3)], None, ValueError),
        ([rl.ones(2), rl.ones(2)], None, ValueError),
        ("a", None, TypeError),
        (["a"], None, ValueError),
        (None, None, RuntimeError),
        ({1: 2}, None, RuntimeError),
        ([None], rl.float32, TypeError),
        ([2**63], None, ValueError),
        ([300], rl.uint8, RuntimeError),
        ([float("nan")], rl.int64, RuntimeError),
        ([1j], rl.float32, TypeError),
    ],
)
def test_bad_data_is_refused(data, dtype, error):
    with pytest.raises(error):
        rl.tensor(data, dtype=dtype)


def test_limits_of_nesting_and_size():
    deep, wide, hollow = 1.0, 1.0, []
    for _ in range(64):
        deep, wide = [deep], [wide, wide]
    for _ in range(50):
        hollow = [hollow, hollow]
    assert rl.tensor(deep).dim() == 64
    with pytest.raises(ValueError, match="64 deep"):
        rl.tensor([deep])
    with pytest.raises(RuntimeError, match="overflow"):
        rl.tensor(wide)
    with pytest.raises(ValueError, match="empty sequences"):
        rl.tensor(hollow)


def test_list_that_shrinks_while_it_is_read():
    class Clearing:
        def __float__(self):
            data.clear()
            return 1.0

    data = [Clearing(), 2.0, 3.0]
    with pytest.raises(IndexError):
        rl.tensor(data, dtype=rl.float32)


def test_tensor_copies_and_as_tensor_shares():
    array = np.ones((2, 3)).T
    copied, shared = rl.tensor(array), rl.as_tensor(array)
    array[0, 0] = 5
    assert (copied.tolist()[0][0], shared.tolist()[0][0]) == (1, 5)
    assert copied.stride() == shared.stride() == (1, 3)
    leaf = rl.ones(2, requires_grad=True)
    assert rl.as_tensor(leaf) is leaf
    assert rl.as_tensor(leaf, dtype=rl.float64).requires_grad
    assert not rl.tensor(leaf).requires_grad


def test_options():
    assert rl.tensor([1.0], requires_grad=True).requires_grad
    assert rl.tensor([1], device="meta").is_meta
    assert rl.ones(1, dtype=rl.int8).new_tensor([1.9]).tolist() == [1]
    with pytest.raises(TypeError, match="memory_format"):
        rl.tensor([1], memory_format=rl.contiguous_format)


def test_calling_the_class():
    assert rl.Tensor().shape == (0,)
    assert rl.Tensor(2, 3).shape == rl.Tensor(rl.Size([2, 3])).shape == (2, 3)
    assert rl.Tensor((2, 3)).tolist() == [2.0, 3.0]
    assert rl.Tensor(np.arange(2)).dtype == rl.float32
    with pytest.raises(TypeError):
        rl.Tensor(2.0)
    with pytest.raises(TypeError, match="dtype"):
        rl.Tensor([1], dtype=rl.float32)

"""Broadcasting and views against NumPy, on generated shapes."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support.generated_tensors import assert_equal, pairs, seeded

import rushlight as rl


@seeded
@given(st.lists(arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=2), max_size=3))
def test_broadcasting(shapes):
    values = [np.arange(math.prod(shape)).reshape(shape) for shape in shapes]
    tensors = [rl.tensor(array) for array in values]
    try:
        expected = np.broadcast_shapes(*shapes)
    except ValueError:
        with pytest.raises(RuntimeError):
            rl.broadcast_shapes(*shapes)
        with pytest.raises(RuntimeError):
            rl.broadcast_tensors(*tensors)
        return
    assert rl.broadcast_shapes(*shapes) == expected
    for tensor, array in zip(rl.broadcast_tensors(*tensors), values, strict=True):
        assert_equal(tensor, np.broadcast_to(array, expected))


@seeded
@given(pairs(min_dims=1, min_side=1), st.data())
def test_view_succeeds_exactly_when_numpy_needs_no_copy(pair, data):
    key = (slice(None, None, data.draw(st.integers(1, 2))),)
    tensor, array = pair[0][key], pair[1][key]
    shape, left = [], array.size
    while left > 1:
        shape.append(data.draw(st.sampled_from([n for n in range(2, left + 1) if left % n == 0])))
        left //= shape[-1]
    expected = array.reshape(shape)
    assert_equal(tensor.reshape(shape), expected)
    if np.shares_memory(expected, array):
        assert_equal(tensor.view(shape), expected)
    else:
        with pytest.raises(RuntimeError, match="not compatible"):
            tensor.view(shape)

"""Cutting, joining and moving against NumPy, on generated shapes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.generated_tensors import assert_equal, pairs, positions, seeded

import rushlight as rl


@seeded
@given(pairs(min_dims=1), st.data())
def test_cutting_joining_and_moving(pair, data):
    tensor, array = pair
    dim, other = (data.draw(positions(array.ndim)) for _ in range(2))
    count = data.draw(st.integers(1, 5))
    assert_equal(rl.cat([*tensor.chunk(count, dim), tensor], dim), np.concatenate([array] * 2, dim))
    assert_equal(rl.stack([tensor] * count, dim), np.stack([array] * count, dim))
    assert_equal(tensor.movedim(dim, other).flip(dim), np.flip(np.moveaxis(array, dim, other), dim))
    assert_equal(
        tensor.roll(count, dim).tile(count, 1), np.tile(np.roll(array, count, dim), (count, 1))
    )

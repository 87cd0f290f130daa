"""Strategies that give a tensor with its twin in NumPy."""

import math

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import rushlight as rl

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)


@st.composite
def pairs(draw, min_dims=0, min_side=0):
    """A tensor and an array with the same distinct values, in some order in memory."""
    shape = draw(arrays.array_shapes(min_dims=min_dims, max_dims=4, min_side=min_side, max_side=4))
    order = draw(st.permutations(range(len(shape))))
    array = np.arange(float(math.prod(shape))).reshape(shape)
    return rl.tensor(array).permute(order), array.transpose(order)


def positions(size):
    return st.integers(-size, size - 1) if size else st.nothing()


def assert_equal(tensor, array):
    assert (tensor.shape, tensor.tolist()) == (array.shape, array.tolist())

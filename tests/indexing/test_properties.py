"""Indexing, broadcasting and views against NumPy, on generated shapes and keys."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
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


def slices():
    bound = st.none() | st.integers(-6, 6)
    return st.builds(slice, bound, bound, st.none() | st.integers(1, 3))


def positions(size):
    return st.integers(-size, size - 1) if size else st.nothing()


def with_gaps(draw, items):
    """The items, with an ellipsis for some of them and with new axes."""
    items = list(items)
    if draw(st.booleans()):
        start = draw(st.integers(0, len(items)))
        end = draw(st.integers(start, len(items)))
        if all(isinstance(item, int | slice) for item in items[start:end]) and end > start:
            items[start:end] = [...]
    for _ in range(draw(st.integers(0, 2))):
        items.insert(draw(st.integers(0, len(items))), None)
    return tuple(items)


def advanced_key(draw, shape):
    # No plain integers: NumPy counts them as index arrays, and PyTorch does not.
    common = draw(arrays.array_shapes(max_dims=2, min_side=0, max_side=3))
    index_shapes = st.sampled_from([common, common[-1:], (1,)])
    chosen = draw(st.sets(st.integers(0, len(shape) - 1), min_size=1))
    items = [
        draw(arrays.arrays(np.int64, index_shapes, elements=positions(size)))
        if dim in chosen
        else draw(slices())
        for dim, size in enumerate(shape)
    ]
    return with_gaps(draw, items)


def assert_equal(tensor, array):
    assert (tensor.shape, tensor.tolist()) == (array.shape, array.tolist())


def check_reading_and_writing(tensor, array, key):
    assert_equal(tensor[key], array[key])
    leaf = tensor.clone().requires_grad_()
    leaf[key].sum().backward()
    uses = np.zeros(array.shape)
    np.add.at(uses, key, 1)
    assert_equal(leaf.grad, uses)
    # Repeated positions get equal values, so the order of writing does not matter.
    values = -1 - array[key]
    tensor[key] = rl.tensor(values)
    array[key] = values
    assert_equal(tensor, array)


@seeded
@given(pairs(), st.data())
def test_basic_indexing(pair, data):
    tensor, array = pair
    key = with_gaps(data.draw, [data.draw(slices() | positions(size)) for size in array.shape])
    assert tensor[key]._base is tensor._base
    check_reading_and_writing(tensor, array, key)


@seeded
@given(pairs(min_dims=1, min_side=1), st.data())
def test_indexing_by_arrays(pair, data):
    check_reading_and_writing(*pair, advanced_key(data.draw, pair[1].shape))


@seeded
@given(pairs(min_dims=1), st.data())
def test_indexing_by_masks(pair, data):
    tensor, array = pair
    start = data.draw(st.integers(0, array.ndim - 1))
    end = data.draw(st.integers(start + 1, array.ndim))
    mask = data.draw(arrays.arrays(bool, array.shape[start:end]))
    assert_equal(rl.tensor(mask).nonzero(), np.argwhere(mask))
    check_reading_and_writing(tensor, array, (slice(None),) * start + (mask,))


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

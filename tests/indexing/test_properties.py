"""Indexing against NumPy, on generated shapes and keys."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support.generated_tensors import assert_equal, pairs, positions, seeded

import rushlight as rl


def slices():
    bound = st.none() | st.integers(-6, 6)
    return st.builds(slice, bound, bound, st.none() | st.integers(1, 3))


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

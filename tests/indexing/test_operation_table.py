"""An entry for each operation: its values against NumPy, its gradients, and any layout."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
import scipy.linalg

import rushlight as rl
from rushlight.nn import functional as F


class Entry(NamedTuple):
    shapes: list[tuple[int, ...]]
    ours: Callable
    numpy: Callable
    floating_only: bool = False


ROWS = np.array([2, 0, 2])
DISTINCT = np.array([2, 0])
EACH = np.array([[1, 1, 3], [0, 2, 0]])
SPREAD = np.array([[1, 0, 3], [0, 2, 1]])
MASK = np.array([[1, 0, 1, 1], [0, 0, 1, 0], [1, 0, 0, 0]], bool)
EACH_AT, SPREAD_AT = (np.arange(2)[:, None], EACH), (np.arange(2)[:, None], SPREAD)
M, CUBE = (3, 4), (2, 3, 4)
t = rl.tensor


def assigned(array, key, value):
    result = array.copy() if isinstance(array, np.ndarray) else array.clone()
    result[key] = value
    return result


def combined(function, array, key, value):
    result = array.copy()
    function.at(result, key, value)
    return result


def mean_at(array, key, value):
    counts = combined(np.add, np.ones(array.shape), key, 1)
    return combined(np.add, array, key, value) / counts


def assigned_through_view(a, b):
    result = a.clone()
    result.t()[1:, 0] = b
    return result


def same(name, shapes, *args):
    """An entry for a function that NumPy spells the same way."""
    return Entry(
        shapes,
        lambda *inputs: getattr(rl, name)(*inputs, *args),
        lambda *inputs: getattr(np, name)(*inputs, *args),
    )


def joined(name, shapes, *args):
    return Entry(
        shapes,
        lambda *inputs: getattr(rl, name)(inputs, *args),
        lambda *inputs: getattr(np, name)(inputs, *args),
    )


def padded(mode, numpy_mode):
    return Entry(
        [CUBE],
        lambda a: F.pad(a, (2, 3, 0, 1), mode),
        lambda a: np.pad(a, [(0, 0), (0, 1), (2, 3)], numpy_mode),
    )


def reduced(reduce, reference):
    return Entry(
        [M, (2, 3)],
        lambda a, b: a.scatter_reduce(1, t(EACH), b, reduce),
        lambda a, b: reference(a, EACH_AT, b),
        floating_only=reduce != "sum",
    )


TABLE = {
    "row": Entry([M], lambda a: a[-1], lambda a: a[-1]),
    "slices": Entry([CUBE], lambda a: a[1, None, 1:, ::3], lambda a: a[1, None, 1:, ::3]),
    "rows": Entry([M], lambda a: a[t(ROWS)], lambda a: a[ROWS]),
    "separated": Entry([CUBE], lambda a: a[[0, 0, 1], 1:, ROWS], lambda a: a[[0, 0, 1], 1:, ROWS]),
    "mask": Entry([CUBE], lambda a: a[:, t(MASK)], lambda a: a[:, MASK]),
    "assign slice": Entry([M, (2,)], *[lambda a, b: assigned(a, np.s_[1:, ::2], b)] * 2),
    "assign number": Entry([M], *[lambda a: assigned(a, np.s_[:, 1], 3)] * 2),
    "assign rows": Entry([M, (3,)], *[lambda a, b: assigned(a, np.s_[DISTINCT, 1:], b)] * 2),
    "assign mask": Entry([M, (5,)], *[lambda a, b: assigned(a, MASK, b)] * 2),
    "assign to view": Entry(
        [M, (3,)], assigned_through_view, lambda a, b: assigned(a, np.s_[0, 1:], b)
    ),
    "gather": Entry([M], lambda a: a.gather(1, t(EACH)), lambda a: a[EACH_AT]),
    "take_along_dim": Entry(
        [(1, 4)], lambda a: a.take_along_dim(t(EACH - 1), 1), lambda a: a[0, EACH - 1]
    ),
    "take": Entry([M], lambda a: a.take(t(-EACH)), lambda a: a.take(-EACH)),
    "index_select": Entry([M], lambda a: a.index_select(1, t(ROWS).int()), lambda a: a[:, ROWS]),
    "index_select number": Entry([()], lambda a: a.index_select(0, t([0])), lambda a: a),
    "masked_select": Entry(
        [(4,)], lambda a: a.masked_select(t(MASK)), lambda a: np.tile(a, (3, 1))[MASK]
    ),
    "scatter": Entry(
        [M, M],
        lambda a, b: a.scatter(1, t(SPREAD), b),
        lambda a, b: assigned(a, SPREAD_AT, b[:2, :3]),
    ),
    "scatter number": Entry(
        [M], lambda a: a.scatter(1, t(EACH), 5), lambda a: assigned(a, EACH_AT, 5)
    ),
    "scatter_add": Entry(
        [M, (2, 3)],
        lambda a, b: a.scatter_add(1, t(EACH), b),
        lambda a, b: combined(np.add, a, EACH_AT, b),
    ),
    "scatter_reduce sum": reduced("sum", lambda *args: combined(np.add, *args)),
    "scatter_reduce prod": reduced("prod", lambda *args: combined(np.multiply, *args)),
    "scatter_reduce amax": reduced("amax", lambda *args: combined(np.maximum, *args)),
    "scatter_reduce amin": reduced("amin", lambda *args: combined(np.minimum, *args)),
    "scatter_reduce mean": reduced("mean", mean_at),
    "index_reduce": Entry(
        [M, M],
        lambda a, b: a.index_reduce(0, t(ROWS), b, "amax", include_self=False),
        lambda a, b: np.stack([b[1], a[1], np.maximum(b[0], b[2])]),
    ),
    "index_add": Entry(
        [M, M],
        lambda a, b: a.index_add(0, t(ROWS), b, alpha=2),
        lambda a, b: combined(np.add, a, ROWS, 2 * b),
    ),
    "index_copy": Entry(
        [M, (3, 2)],
        lambda a, b: a.index_copy(1, t(DISTINCT), b),
        lambda a, b: assigned(a, np.s_[:, DISTINCT], b),
    ),
    "index_fill": Entry(
        [M, ()],
        lambda a, b: a.index_fill(1, t(ROWS), b),
        lambda a, b: assigned(a, np.s_[:, ROWS], b),
    ),
    "index_put": Entry(
        [M, (4,)],
        lambda a, b: a.index_put((t(ROWS),), b, True),
        lambda a, b: combined(np.add, a, ROWS, np.tile(b, (3, 1))),
    ),
    "put": Entry(
        [M, (3,)],
        lambda a, b: a.put(t(ROWS), b, True),
        lambda a, b: combined(np.add, a, (0, ROWS), b),
    ),
    "masked_scatter": Entry(
        [M, (2, 3)],
        lambda a, b: a.masked_scatter(t(MASK), b),
        lambda a, b: assigned(a, MASK, b.ravel()[:5]),
    ),
    "select_scatter": Entry(
        [M, (3,)], lambda a, b: a.select_scatter(b, 1, 2), lambda a, b: assigned(a, np.s_[:, 2], b)
    ),
    "slice_scatter": Entry(
        [M, (3, 2)],
        lambda a, b: a.slice_scatter(b, 1, 1, step=2),
        lambda a, b: assigned(a, np.s_[:, 1::2], b),
    ),
    "diagonal_scatter": Entry(
        [M, (2,)],
        lambda a, b: a.diagonal_scatter(b, 2),
        lambda a, b: assigned(a, ([0, 1], [2, 3]), b),
    ),
    "as_strided_scatter": Entry(
        [M, (2,)],
        lambda a, b: a.reshape(12).clone().as_strided_scatter(b, (2,), (3,), 1),
        lambda a, b: assigned(a.ravel(), [1, 4], b),
    ),
    "fill_diagonal_": Entry(
        [(5, 2)],
        lambda a: a.clone().fill_diagonal_(7, wrap=True),
        lambda a: assigned(a, ([0, 1, 3, 4], [0, 1, 0, 1]), 7),
    ),
    "concatenate": joined("concatenate", [M, (3, 0), (3, 1)], 1),
    "cat of a placeholder": Entry([(0,), M], lambda a, b: rl.cat([a, b], 1), lambda a, b: b),
    "stack": joined("stack", [M, M], 1),
    "stack of numbers": joined("stack", [(), (), ()]),
    "hstack": joined("hstack", [(2,), ()]),
    "vstack": joined("vstack", [(4,), M]),
    "dstack": joined("dstack", [M, (3, 4, 2)]),
    "column_stack": joined("column_stack", [(3,), M]),
    "block_diag": Entry([M, (2,), ()], rl.block_diag, scipy.linalg.block_diag),
    "unbind": Entry([M], lambda a: a.unbind(1)[1:], lambda a: tuple(a.T[1:])),
    "iteration": Entry([M], tuple, tuple),
    "split": Entry([M], lambda a: a.split(3, 1), lambda a: np.split(a, [3], 1)),
    "split sizes": Entry([M], lambda a: rl.split(a, [1, 0, 2]), lambda a: np.split(a, [1, 1])),
    "chunk": Entry([M], lambda a: a.chunk(3, 1), lambda a: np.split(a, 2, 1)),
    "unsafe_chunk": Entry([M], lambda a: a.unsafe_chunk(2), lambda a: np.split(a, [2])),
    "tensor_split": Entry([M], lambda a: a.tensor_split(3, 1), lambda a: np.array_split(a, 3, 1)),
    "hsplit": same("hsplit", [M], [1, 3]),
    "vsplit": same("vsplit", [M], 3),
    "dsplit": same("dsplit", [CUBE], 2),
    "atleast_1d": same("atleast_1d", [()]),
    "atleast_2d": same("atleast_2d", [(2,), ()]),
    "atleast_3d": same("atleast_3d", [(2,), M]),
    "broadcast_to": same("broadcast_to", [(3, 1)], CUBE),
    "broadcast_tensors": Entry([(3, 1), (4,)], rl.broadcast_tensors, np.broadcast_arrays),
    "meshgrid": Entry(
        [(2,), (3,), (4,)], lambda *vectors: rl.meshgrid(*vectors, indexing="xy"), np.meshgrid
    ),
    "cartesian_prod": Entry(
        [(2,), (3,)], rl.cartesian_prod, lambda a, b: np.array([(x, y) for x in a for y in b])
    ),
    "combinations": Entry([(3,)], rl.combinations, lambda a: a[[[0, 1], [0, 2], [1, 2]]]),
    "moveaxis": same("moveaxis", [CUBE], (0, 2), (1, 0)),
    "swapaxes": same("swapaxes", [CUBE], 0, 2),
    "ravel": same("ravel", [CUBE]),
    "unflatten": Entry([M], lambda a: a.unflatten(1, (-1, 2)), lambda a: a.reshape(3, 2, 2)),
    "unfold": Entry(
        [M],
        lambda a: a.unfold(1, 3, 1),
        lambda a: np.lib.stride_tricks.sliding_window_view(a, 3, 1),
    ),
    "narrow_copy": Entry([M], lambda a: a.narrow_copy(1, -3, 2), lambda a: a[:, 1:3]),
    "permute_copy": Entry(
        [CUBE], lambda a: rl.permute_copy(a, (2, 0, 1)), lambda a: a.transpose(2, 0, 1)
    ),
    "views in place": Entry(
        [M], lambda a: a.clone().t_().unsqueeze_(0).transpose_(0, 1).squeeze_(), lambda a: a.T
    ),
    "flip": same("flip", [CUBE], (0, 2)),
    "fliplr": same("fliplr", [M]),
    "flipud": same("flipud", [M]),
    "reversed": Entry([M], reversed, np.flipud),
    "rot90": same("rot90", [CUBE], -1, (2, 0)),
    "roll": same("roll", [CUBE], (-7, 1), (2, 1)),
    "roll flat": same("roll", [M], 5),
    "tile": same("tile", [M], (2,)),
    "repeat": Entry([M], lambda a: a.repeat(2, 1, 3), lambda a: np.tile(a, (2, 1, 3))),
    "repeat_interleave": Entry([M], lambda a: a.repeat_interleave(2, 1), lambda a: a.repeat(2, 1)),
    "repeat_interleave counts": Entry(
        [M], lambda a: a.repeat_interleave(t(ROWS), 0), lambda a: a.repeat(ROWS, 0)
    ),
    "tril": same("tril", [CUBE], 1),
    "triu": same("triu", [CUBE], -1),
    "diag of a vector": same("diag", [(3,)], -1),
    "diag of a matrix": same("diag", [M], 1),
    "diagflat": same("diagflat", [(2, 2)], 1),
    "diag_embed": Entry([M], rl.diag_embed, lambda a: np.stack([np.diag(row) for row in a])),
    "pad constant": padded("constant", "constant"),
    "pad reflect": padded("reflect", "reflect"),
    "pad replicate": padded("replicate", "edge"),
    "pad circular": padded("circular", "wrap"),
    "pad crops": Entry(
        [M],
        lambda a: F.pad(a, (-1, 1), value=2),
        lambda a: np.pad(a[:, 1:], [(0, 0), (0, 1)], constant_values=2),
    ),
    "embedding": Entry([(4, 2)], lambda a: F.embedding(t(EACH), a), lambda a: a[EACH]),
    "embedding_bag": Entry(
        [(4, 2)], lambda a: F.embedding_bag(t(EACH), a), lambda a: a[EACH].mean(1), True
    ),
    "embedding_bag max": Entry(
        [(4, 2)], lambda a: F.embedding_bag(t(EACH), a, mode="max"), lambda a: a[EACH].max(1), True
    ),
    "pixel_shuffle": Entry(
        [(4, 1, 2)],
        lambda a: F.pixel_shuffle(a, 2),
        lambda a: a.reshape(2, 2, 2).transpose(0, 2, 1).reshape(1, 2, 4),
    ),
    "pixel_unshuffle": Entry(
        [(1, 2, 4)],
        lambda a: F.pixel_unshuffle(a, 2),
        lambda a: a.reshape(2, 2, 2).transpose(0, 2, 1).reshape(4, 1, 2),
    ),
    "channel_shuffle": Entry(
        [(1, 6, 2)], lambda a: F.channel_shuffle(a, 2), lambda a: a[:, [0, 3, 1, 4, 2, 5]]
    ),
}

each_entry = pytest.mark.parametrize("entry", TABLE.values(), ids=TABLE)


def arrays_for(entry, seed=0):
    generator = np.random.default_rng(seed)
    return [generator.uniform(1, 9, shape) for shape in entry.shapes]


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def scrambled(tensor):
    """The same values with an offset, gaps, and the dimensions reversed in memory."""
    reverse = list(reversed(range(tensor.dim())))
    memory = tensor.new_zeros([*reversed(tensor.shape), 2])
    return memory.select(-1, 1).permute(reverse).copy_(tensor)


def assert_agree(results, expected):
    for result, wanted in zip(as_tuple(results), as_tuple(expected), strict=True):
        assert result.shape == np.shape(wanted)
        np.testing.assert_allclose(result.resolve_conj().numpy(), wanted, rtol=1e-6)


@each_entry
@pytest.mark.parametrize("layout", [rl.clone, scrambled])
def test_values_match_numpy(entry, layout):
    dtypes = ["float64", "float32"] + ([] if entry.floating_only else ["uint8", "int16", "int64"])
    for dtype in dtypes:
        arrays = [array.astype(dtype) for array in arrays_for(entry)]
        inputs = [layout(t(array)) for array in arrays]
        results = entry.ours(*inputs)
        assert_agree(results, entry.numpy(*arrays))
        assert {result.dtype for result in as_tuple(results)} == {inputs[0].dtype}
        assert_agree(inputs, arrays)


@pytest.mark.parametrize(
    "name", [name for name in TABLE if not TABLE[name].floating_only and name != "index_reduce"]
)
def test_conjugate_views_are_read_as_their_values(name):
    entry = TABLE[name]
    arrays = [a + 1j * b for a, b in zip(arrays_for(entry), arrays_for(entry, 1), strict=True)]
    assert_agree(entry.ours(*[t(array.conj()).conj() for array in arrays]), entry.numpy(*arrays))


@pytest.mark.parametrize(
    "name", [name for name in TABLE if not name.startswith(("masked_select", "embedding_bag"))]
)
def test_meta_tensors_give_the_same_shapes(name):
    entry = TABLE[name]
    arrays = arrays_for(entry)
    results = as_tuple(entry.ours(*[t(array).to("meta") for array in arrays]))
    assert [each.shape for each in results] == list(map(np.shape, as_tuple(entry.numpy(*arrays))))
    assert all(each.is_meta for each in results)


@each_entry
def test_first_and_second_derivatives_match_differences(entry):
    def score(results, sin):
        return sum(sin(result * (k + 1) / 9).sum() for k, result in enumerate(as_tuple(results)))

    def gradients(arrays, create_graph):
        inputs = [t(array, requires_grad=True) for array in arrays]
        total = score(entry.ours(*inputs), rl.sin)
        return inputs, rl.autograd.grad(total, inputs, create_graph=create_graph)

    arrays, directions, step = arrays_for(entry), arrays_for(entry, 1), 1e-6
    ahead, behind = (
        [np.asarray(a + sign * step * d) for a, d in zip(arrays, directions, strict=True)]
        for sign in (1, -1)
    )
    slope = (score(entry.numpy(*ahead), np.sin) - score(entry.numpy(*behind), np.sin)) / (2 * step)
    for create_graph in (False, True):
        inputs, first = gradients(arrays, create_graph)
        along = sum((g * t(d)).sum() for g, d in zip(first, directions, strict=True))
        assert along.item() == pytest.approx(slope, rel=1e-5, abs=1e-6)
    second = rl.autograd.grad(along, inputs)
    for ours, a, b in zip(
        second, gradients(ahead, False)[1], gradients(behind, False)[1], strict=True
    ):
        np.testing.assert_allclose(ours.numpy(), ((a - b) / (2 * step)).numpy(), 1e-4, 1e-6)

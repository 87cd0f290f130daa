"""Reading, writing and differentiating `tensor[key]`, against NumPy and with hostile keys."""

import operator

import numpy
from fuzz.calls import call
from fuzz.checks import attempt, check_geometry, log
from fuzz.reader import Reader
from fuzz.values import HUGE
from numpy.testing import assert_array_equal
from support.meddlers import Index

import rushlight as torch

torch.set_num_threads(1)


def getitem(v):
    def in_turn(tensor, *keys):
        for key in keys:
            tensor = tensor[key]
        return tensor

    return call(in_turn, v.tensor(), *[v.subscript() for _ in range(v.pick([1, 1, 2, 3]))])


def setitem(v):
    def assign(tensor, key, value):
        tensor[key] = value
        return tensor

    value = v.pick([v.number, lambda: v.tensor([]), lambda: v.tensor(v.sizes[1:]), v.tensor])
    return call(assign, v.tensor(), v.subscript(), value())


def numpy_key(shape, reader):
    def position(size):
        return reader.between(-size, size - 1) if size and not reader.chance(0.03) else size

    def bound():
        return reader.pick(HUGE) if reader.chance(0.1) else reader.pick([None, *range(-5, 6)])

    key, left = [], list(shape)
    for _ in range(reader.between(0, 5)):
        kind = reader.below(7) if left else reader.between(4, 6)
        if kind == 0:
            key.append(position(left.pop(0)))
        elif kind == 1:
            key.append(slice(bound(), bound(), reader.pick([None, 1, 2, 3, 2**62, 2**64])))
            del left[0]
        elif kind == 2:
            size, sizes = left.pop(0), reader.pick([[2], [1], [2, 1], [3, 2], [0]])
            positions = [position(size) for _ in range(numpy.prod(sizes))]
            key.append(numpy.array(positions, reader.pick(["int64", "int32"])).reshape(sizes))
        elif kind == 3:
            covered = reader.between(1, 2)
            sizes, left = left[:covered], left[covered:]
            flags = [reader.chance(0.5) for _ in range(numpy.prod(sizes))]
            key.append(numpy.array(flags, bool).reshape(sizes))
        elif kind == 4:
            key.append(reader.pick([None, None, None, True, False]))
        elif kind == 5 and not any(item is ... for item in key):
            key.append(...)
            left = left[reader.between(0, len(left)) :]
    return tuple(key)


def is_read_alike(key):
    """NumPy lets an int or an empty ellipsis decide where the dimensions of index arrays go."""
    arrays = [i for i, item in enumerate(key) if isinstance(item, numpy.ndarray | bool)]
    group = arrays + [i for i, item in enumerate(key) if type(item) is int]
    if not arrays or max(group) - min(group) < len(group):
        return True
    return group == arrays and not any(item is ... for item in key)


def respell(item, reader):
    if type(item) is int:
        return reader.pick([int, numpy.int64, torch.tensor, lambda n: Index(n, list)])(item)
    if isinstance(item, bool):
        return reader.pick([bool, numpy.bool_, torch.tensor])(item)
    if isinstance(item, numpy.ndarray):
        is_listable = item.ndim == 1 and item.size > 0
        return reader.pick([torch.tensor, numpy.array] + [numpy.ndarray.tolist] * is_listable)(item)
    return item


def compare_with_numpy(reader):
    shape = [reader.pick([2, 3, 1, 4, 2, 3, 0]) for _ in range(reader.between(0, 4))]
    leaf = torch.arange(float(numpy.prod(shape)), dtype=torch.float64).view(shape)
    leaf = leaf.permute(reader.sample(range(len(shape)), len(shape)))
    array, reference_key = leaf.numpy().copy(), numpy_key(leaf.shape, reader)
    key = tuple(respell(item, reader) for item in reference_key)
    key = key[0] if len(key) == 1 and reader.chance(0.7) else key
    log("key", [leaf, key])
    if not is_read_alike(reference_key):
        return False
    try:
        expected = array[reference_key]
    except IndexError:
        return False
    try:
        result = leaf.requires_grad_(reader.chance(0.5))[key]
    except IndexError:
        # Unlike NumPy, we check indices that select nothing.
        assert expected.size == 0
        return False
    check_geometry(result)
    assert_array_equal(result.detach().numpy(), expected, strict=True)
    uses = numpy.zeros_like(array)
    numpy.add.at(uses, reference_key, 1)
    if leaf.requires_grad:
        assert_array_equal(torch.autograd.grad(result.sum(), leaf)[0].numpy(), uses)
    sizes = expected.shape[reader.between(0, expected.ndim) :]
    # Which of two values for one element stays is not defined.
    if uses.max(initial=0) > 1 or reader.chance(0.3):
        value = -1.0
    else:
        value = -torch.arange(float(numpy.prod(sizes)), dtype=torch.float64).view(sizes)
    written = leaf.clone()
    operator.setitem(written, key, value)
    array[reference_key] = numpy.asarray(value)
    assert_array_equal(written.detach().numpy(), array)
    if leaf.requires_grad:
        assert_array_equal(torch.autograd.grad(written.sum(), leaf)[0].numpy(), uses == 0)
    return True


def is_accepted(data):
    reader = Reader(data)
    maker = reader.pick([None, None, getitem, setitem])
    return attempt(maker, reader) if maker else compare_with_numpy(reader)


def exercise(data):
    is_accepted(data)

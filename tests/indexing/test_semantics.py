"""Refusals, aliasing, history, and the sizes at which other code paths start."""

import numpy as np
import pytest

import rushlight as rl
from rushlight.nn import functional as F

t = rl.tensor


def grid():
    return rl.arange(12.0).view(3, 4)


BAD_CALLS = [
    (IndexError, lambda a: a[3]),
    (IndexError, lambda a: a[0, -5]),
    (IndexError, lambda a: a[2**70]),
    (IndexError, lambda a: a[0, 0, 0]),
    (IndexError, lambda a: a[1.0]),
    (IndexError, lambda a: a[t([1.0])]),
    (IndexError, lambda a: a[t([-(2**63)])]),
    (IndexError, lambda a: a[[0, 1], [0, 1, 2]]),
    (IndexError, lambda a: a[t([True, False])]),
    (ValueError, lambda a: a[::-1]),
    (RuntimeError, lambda a: a[(None,) * 70]),
    (RuntimeError, lambda a: a[(True,) * 70]),
    (IndexError, lambda a: a.__setitem__((0, 4), 1.0)),
    (IndexError, lambda a: a.__setitem__([0, 3], 1.0)),
    (RuntimeError, lambda a: a.__setitem__((0, 0), 1e300)),
    (RuntimeError, lambda a: a.__setitem__(0, rl.ones(3))),
    (RuntimeError, lambda a: a.__setitem__([0, 1], rl.ones(3, 4))),
    (RuntimeError, lambda a: a.__setitem__([0], rl.ones(4).double())),
    (RuntimeError, lambda a: a.__setitem__(slice(1, None), a[:-1])),
    (RuntimeError, lambda a: a.__setitem__([2, 1, 0], a)),
    (TypeError, lambda a: a.__setitem__(0, [1, 2, 3, 4])),
    (TypeError, lambda a: a.__delitem__(0)),
    (TypeError, lambda a: iter(a[0, 0])),
    (RuntimeError, lambda a: a.gather(1, t([[0, -1]]))),
    (RuntimeError, lambda a: a.gather(1, t([0]))),
    (RuntimeError, lambda a: a.gather(1, rl.zeros(4, 1).long())),
    (RuntimeError, lambda a: rl.gather(a, 1, t([[0]]), out=rl.empty(0).double())),
    (RuntimeError, lambda a: a.scatter_(1, t([[0, 4]]), 9.0)),
    (RuntimeError, lambda a: a.scatter_add_(1, t([[0, 1]]), rl.ones(1, 1))),
    (RuntimeError, lambda a: a.scatter_reduce_(1, t([[0]]), rl.ones(1, 1), "median")),
    (IndexError, lambda a: a.index_select(0, t([-1]))),
    (IndexError, lambda a: a.index_copy_(0, t([0, 3]), rl.ones(2, 4))),
    (IndexError, lambda a: a.index_fill_(0, t([0, 3]), 9)),
    (IndexError, lambda a: a.put_(t([0, 12]), rl.ones(2))),
    (RuntimeError, lambda a: a.masked_scatter_(a > 0, rl.ones(2))),
    (ValueError, lambda a: rl.cat([])),
    (RuntimeError, lambda a: rl.cat([a, a.t()])),
    (RuntimeError, lambda a: rl.stack([a, a[0]])),
    (RuntimeError, lambda a: a.split([2**62, 2**62, 2**62, 2**62 + 3])),
    (RuntimeError, lambda a: a.chunk(0)),
    (RuntimeError, lambda a: a.narrow(0, t([0, 1]), 1)),
    (RuntimeError, lambda a: a.repeat(2**62, 1)),
    (RuntimeError, lambda a: a.diag_embed(2**63 - 1)),
    (RuntimeError, lambda a: F.pad(a, (-(2**63), 0))),
    (RuntimeError, lambda a: F.pad(a, (4, 0), "reflect")),
    (RuntimeError, lambda a: a.unfold(0, 4, 1)),
    (RuntimeError, lambda a: a.as_strided_((13,), (1,))),
    (RuntimeError, lambda a: rl.arange(0, 1, 0)),
    (RuntimeError, lambda a: rl.arange(1, 0)),
    (RuntimeError, lambda a: rl.arange(0, 1e300)),
    (RuntimeError, lambda a: F.one_hot(t([0, 3]), 3)),
    (IndexError, lambda a: F.embedding(t([3]), a)),
]


@pytest.mark.parametrize(("error", "call"), BAD_CALLS)
def test_bad_input_is_refused_and_changes_nothing(error, call):
    tensor = grid()
    with pytest.raises(error):
        call(tensor)
    assert tensor.tolist() == grid().tolist()
    assert tensor._version == 0


def test_an_index_that_shrinks_the_tensor_is_checked_against_its_new_shape():
    class Shrinking:
        def __index__(self):
            tensor.data = rl.zeros(1, 1)
            return 3

    tensor = grid()
    with pytest.raises(IndexError):
        tensor[2, Shrinking()]
    tensor = grid()
    with pytest.raises(IndexError):
        tensor[2, Shrinking()] = 1.0


def test_a_mask_that_changes_rank_while_the_key_is_read_is_refused():
    mask = rl.ones(3, dtype=rl.bool)

    class Growing:
        def __index__(self):
            mask.data = rl.ones(3, 4, dtype=rl.bool)
            return 0

    with pytest.raises(IndexError):
        grid()[..., None][mask, [0], Growing()]


def test_integers_apply_before_index_tensors():
    cube = rl.arange(24).view(2, 3, 4)
    assert cube[1, :, [0, 1]].tolist() == [[12, 13], [16, 17], [20, 21]]
    assert cube[t(1)]._base is cube._base
    assert (cube[True].shape, cube[:, t(False)].shape) == ((1, 2, 3, 4), (2, 0, 3, 4))


def test_the_last_write_to_a_position_wins():
    tensor = rl.zeros(2)
    tensor[[1, 1]] = t([3.0, 4.0])
    assert tensor.tolist() == [0, 4]


def test_a_row_can_be_broadcast_over_the_tensor_that_holds_it():
    tensor = grid()
    tensor[:] = tensor[1]
    assert tensor.tolist() == 3 * [[4, 5, 6, 7]]


def test_assigned_numbers_overflow_half_precision_to_infinity():
    tensor = rl.zeros(3, dtype=rl.float16)
    tensor[0] = 1e9
    tensor[t([False, True, False])] = -1e9
    assert tensor.tolist() == [np.inf, -np.inf, 0]


def test_contains_compares_elements():
    assert 5 in grid()
    assert np.float32(5) in grid()
    assert 12 not in grid()


def test_every_way_of_writing_counts_as_a_new_version():
    tensor = grid()
    for count, key in enumerate([(0, 0), 1, [2], tensor > 3], 1):
        tensor[key] = 1.0
        assert tensor._version == count


def test_leaves_and_parts_of_a_split_cannot_be_written_in_a_graph():
    leaf = grid().clone().requires_grad_()
    for key in (0, (0, 0), [0]):
        with pytest.raises(RuntimeError, match="leaf"):
            leaf[key] = 1.0
    with pytest.raises(RuntimeError, match="several views"):
        (leaf * 2).unbind()[0].add_(1)


def test_assignments_in_a_loop_leave_gradients_that_others_hold_alone():
    x = t([1.0, 2.0], requires_grad=True)
    states, seen = rl.zeros(3, 2), []
    for step in range(3):
        states[step] = x * (step + 1)
        states.register_hook(seen.append)
    start = rl.ones(3, 2)
    states.backward(start)
    assert x.grad.tolist() == [6, 6]
    assert [grad.sum().item() for grad in (start, *seen)] == [6, 6, 4, 2]


def test_a_changed_index_is_noticed_in_backward():
    index = t([0, 1])
    picked = grid().requires_grad_()[index]
    index.zero_()
    with pytest.raises(RuntimeError, match="modified"):
        picked.sum().backward()


def test_a_product_with_zeros_has_exact_derivatives():
    values = t([0.0, 3.0, 0.0, 0.0, 5.0], requires_grad=True)
    products = rl.ones(2).scatter_reduce(0, t([0, 0, 1, 1, 1]), values, "prod")
    (first,) = rl.autograd.grad(products.sum(), values, create_graph=True)
    assert first.tolist() == [3, 0, 0, 0, 0]
    assert rl.autograd.grad(first.sum(), values)[0].tolist() == [1, 1, 5, 5, 0]


def test_large_tensors_take_the_threaded_paths_to_the_same_values():
    generator = np.random.default_rng(0)
    array, index = generator.random((3000, 50)), generator.integers(-3000, 3000, 4000)
    tensor = t(array)
    for ours, expected in [
        (tensor[t(index)], array[index]),
        (tensor.t()[:, t(index)], array.T[:, index]),
        (tensor[tensor > 0.5], array[array > 0.5]),
        (tensor.flip(0, 1), array[::-1, ::-1]),
        (rl.cat([tensor, tensor], 1), np.hstack([array, array])),
        (rl.stack([tensor, tensor], 2), np.dstack([array, array])),
        (rl.arange(200_000), np.arange(200_000)),
    ]:
        np.testing.assert_array_equal(ours.numpy(), expected, strict=True)


def test_cat_promotes_and_keeps_a_shared_memory_format():
    assert rl.cat([t([1]), t([0.5]).half()]).dtype == rl.float16
    image = rl.zeros(2, 3, 4, 5).contiguous(memory_format=rl.channels_last)
    assert rl.cat([image, image], 1).is_contiguous(memory_format=rl.channels_last)


def test_factories():
    assert rl.arange(2**63 - 3, 2**63 - 1).tolist() == [2**63 - 3, 2**63 - 2]
    assert rl.arange(5, -2, -3).tolist() == [5, 2, -1]
    assert rl.arange(0, 0.4, 0.1, out=rl.empty(0).double()).tolist() == [0, 0.1, 0.2, 3 * 0.1]
    assert rl.linspace(-1, 1, 5).tolist() == [-1, -0.5, 0, 0.5, 1]
    assert rl.linspace(t(3), 7, 1).tolist() == [3]
    assert rl.logspace(0, 3, 4, base=2).tolist() == [1, 2, 4, 8]
    assert rl.eye(2, 3, dtype=rl.bool).tolist() == np.eye(2, 3, dtype=bool).tolist()
    assert rl.scalar_tensor(2).dtype == rl.float32
    assert rl.empty_permuted((2, 3, 4), (2, 0, 1)).stride() == (3, 1, 6)
    for offset in (-5, -1, 0, 2, 5):
        for name in ("tril_indices", "triu_indices"):
            expected = np.array(getattr(np, name)(3, offset, 4))
            assert getattr(rl, name)(3, 4, offset).tolist() == expected.tolist()


def test_coordinates():
    assert [each.tolist() for each in rl.unravel_index(t([1, 11]), (3, 4))] == [[0, 2], [1, 3]]
    assert t([0, 3]).nonzero_static(size=2).tolist() == [[1], [-1]]
    assert [each.tolist() for each in (grid() > 9).nonzero(as_tuple=True)] == [[2, 2], [2, 3]]
    assert F.one_hot(t([2, 0])).tolist() == [[0, 0, 1], [1, 0, 0]]


def test_embedding_options():
    weight = t([[3.0, 4.0], [0.0, 1.0], [6.0, 8.0]], requires_grad=True)
    rows = F.embedding(t([0, 0, 1]), weight, padding_idx=-2, max_norm=1, scale_grad_by_freq=True)
    rows.sum().backward()
    np.testing.assert_allclose(weight.tolist(), [[0.6, 0.8], [0, 1], [6, 8]], rtol=1e-6)
    assert weight.grad.tolist() == [[1, 1], [0, 0], [0, 0]]
    bags = F.embedding_bag(t([2, 1, 1]), weight, t([0, 2, 2]), padding_idx=1)
    assert bags.tolist() == [[6, 8], [0, 0], [0, 0]]


def test_where_has_no_indices_for_a_meta_condition():
    condition = rl.ones(3, dtype=rl.bool, device="meta")
    assert rl.where(condition, 1.0, 2.0).is_meta
    with pytest.raises(RuntimeError, match="meta"):
        rl.where(condition)

"""Writes whose target shares memory with something, and the older spellings of writes."""

import pytest

import rushlight as torch
from rushlight import tensor

pytestmark = pytest.mark.filterwarnings("error")

WRITES_BY_INDEX = {
    "setitem": lambda x, index, values: x.__setitem__(index, values),
    "index_put_": lambda x, index, values: x.index_put_((index,), values),
    "put_": lambda x, index, values: x.put_(index, values),
    "scatter_": lambda x, index, values: x.scatter_(0, index, values),
    "scatter_ number": lambda x, index, values: x.scatter_(0, index, 9),
    "scatter_add_": lambda x, index, values: x.scatter_add_(0, index, values),
    "scatter_reduce_": lambda x, index, values: x.scatter_reduce_(0, index, values, "prod"),
    "index_reduce_": lambda x, index, values: x.index_reduce_(0, index, values, "amax"),
    "index_add_": lambda x, index, values: x.index_add_(0, index, values),
    "index_copy_": lambda x, index, values: x.index_copy_(0, index, values),
    "index_fill_": lambda x, index, values: x.index_fill_(0, index, 9),
}


@pytest.mark.parametrize("write", WRITES_BY_INDEX.values(), ids=WRITES_BY_INDEX)
def test_an_index_may_share_a_storage_with_its_target_but_no_elements(write):
    memory, values = tensor([2, 0, 1, 1, 2]), tensor([7, 8])
    with pytest.raises(RuntimeError, match="single memory location"):
        write(memory[:3], memory[2:4], values)
    assert memory.tolist() == [2, 0, 1, 1, 2]
    expected = memory[:3].clone()
    write(expected, tensor([1, 2]), values)
    write(memory[:3], memory[3:], values)
    assert memory.tolist() == [*expected.tolist(), 1, 2]


def test_a_mask_may_be_the_tensor_that_it_writes_to():
    flags = tensor([True, False, True])
    flags[flags] = tensor([False, True])
    assert flags.tolist() == [False, False, True]


def test_masked_scatter_may_take_its_values_from_its_target():
    x = tensor([1, 2, 3, 4])
    assert x.masked_scatter_(tensor([False, True, False, True]), x).tolist() == [1, 1, 3, 2]


def test_masked_fill_of_an_expanded_tensor_fills_what_any_copy_masks():
    leaf = torch.arange(3.0, requires_grad=True)
    row = leaf * 1
    mask = tensor([[True, False, False], [False, False, True]])
    with pytest.warns(UserWarning, match="expanded tensors"):
        filled = row.expand(2, 3).masked_fill_(mask, 7)
    assert filled.tolist() == [[7, 1, 7]] * 2
    filled.sum().backward()
    assert leaf.grad.tolist() == [0, 2, 0]


def test_a_mask_of_bytes_works_with_a_warning():
    x, mask = torch.arange(3), tensor([2, 0, 1], dtype=torch.uint8)
    with pytest.warns(UserWarning, match="uint8 is now deprecated") as caught:
        assert x[mask].tolist() == [0, 2]
        x[mask] = 5
        x.index_put_((mask,), tensor([1, 2]), accumulate=True)
    assert (x.tolist(), len(caught)) == ([6, 1, 7], 3)


@pytest.mark.parametrize(("short", "expected"), [("max", [-2, 5, 0]), ("min", [-4, 5, 0])])
def test_scatter_reduce_takes_max_and_min(short, expected):
    arguments = 0, tensor([0, 1, 0]), tensor([-4, 5, -2]), short
    x = torch.zeros(3, dtype=torch.int64)
    assert x.scatter_reduce(*arguments, include_self=False).tolist() == expected
    assert x.scatter_reduce_(*arguments, include_self=False).tolist() == expected


@pytest.mark.parametrize("view", [torch.clone, torch.conj])
def test_real_and_imaginary_parts_can_be_assigned(view):
    z = view(torch.zeros(2, dtype=torch.complex64))
    z.real, z.imag = tensor([1.0, 2.0]), 3
    z.imag += tensor([0.0, 1.0])
    assert z.tolist() == [1 + 3j, 2 + 4j]


def test_assigning_a_part_is_differentiable():
    part = torch.ones(2, requires_grad=True)
    z = torch.zeros(2, dtype=torch.complex64)
    z.imag = part
    (z * 3j).real.sum().backward()
    assert part.grad.tolist() == [-3, -3]


def test_a_real_tensor_has_only_a_real_part_to_assign():
    x = torch.zeros(2)
    x.real = 4
    assert x.tolist() == [4, 4]
    with pytest.raises(RuntimeError, match="non-complex"):
        x.imag = 1
    with pytest.raises(TypeError, match="cannot be deleted"):
        del x.real
    with pytest.raises(AttributeError):
        x.T = x

"""Python code that changes an operand in the middle of a call."""

import gc
import warnings
import weakref

import pytest
from support.isolation import isolated
from support.meddlers import Float, Index, NumPyFloat, Sequence

import rushlight as torch


@isolated
def test_a_call_sees_its_operand_as_index_left_it():
    x = torch.empty(0)

    def shrinking(value):
        x.data = torch.ones(1000, 1000)
        return Index(value, lambda: x.set_(torch.tensor([[1.0, 2.0]])))

    assert x.sum(shrinking(0)).tolist() == [1, 2]
    assert x.flip([shrinking(1)]).tolist() == [[2, 1]]
    assert x[:, : shrinking(900)].tolist() == [[1, 2]]
    with pytest.raises(IndexError):
        x[shrinking(900)]
    with pytest.raises(IndexError):
        x[0, shrinking(900)] = 5
    with pytest.raises(RuntimeError):
        x.view(1000, shrinking(1000))


@isolated
def test_index_may_empty_the_lists_of_a_call():
    parts = [torch.ones(500), torch.ones(500)]
    assert torch.cat(parts, Index(0, parts.clear)).sum().item() == 1000
    sizes = [2, 3, 4]
    sizes[0] = Index(2, sizes.clear)
    assert torch.zeros(sizes).shape == (2, 3, 4)
    row = [1, 2, 3]
    row[0] = Index(1, row.clear)
    with pytest.raises(IndexError):
        torch.tensor([row], dtype=torch.int64)


@isolated
def test_finalisers_may_replace_a_tensor_that_is_being_listed():
    x = torch.ones(2000, 50)

    class Replacer:
        def __del__(self):
            x.data = torch.zeros(1)

    gc.collect()
    cycle = Replacer()
    cycle.itself = cycle
    del cycle
    rows = x.tolist()
    gc.collect()
    assert x.shape == (1,)
    assert rows == [[1] * 50] * 2000


@isolated
def test_a_tensor_with_data_never_becomes_meta():
    x, weight = torch.ones(2, 2), torch.ones(2, 2, requires_grad=True)
    product = x @ weight

    def drop_data():
        x.data = x.to("meta")

    with pytest.raises(RuntimeError, match="incompatible tensor type"):
        drop_data()
    with pytest.raises(RuntimeError, match="incompatible tensor type"):
        torch.nn.functional.unfold(x[None], [Index(1, drop_data), 1])
    product.sum().backward()
    assert weight.grad.tolist() == [[2, 2], [2, 2]]


def test_a_lazy_module_moves_between_devices():
    layer = torch.nn.LazyLinear(2).to("meta")
    assert layer(torch.empty(1, 3, device="meta")).shape == (1, 2)
    assert layer.weight.is_meta


@isolated
def test_a_call_sees_its_operand_as_float_left_it():
    x = torch.empty(0)

    def shrinking(value):
        x.data = torch.ones(1000, 1000)
        return NumPyFloat(value, lambda: x.set_(torch.tensor([1.0, 2.0])))

    assert (x * shrinking(2)).tolist() == [2, 4]
    assert x.add(x, alpha=shrinking(2)).tolist() == [3, 6]
    assert x.mul_(shrinking(3)).tolist() == [3, 6]
    assert x.fill_(shrinking(3)).tolist() == [3, 3]
    with pytest.raises(IndexError):
        x[900] = shrinking(1)


@isolated
def test_a_subscript_may_change_its_own_earlier_items():
    x, mask = torch.arange(8).view(2, 2, 2), torch.tensor([True, False])
    with pytest.raises(IndexError):
        x[mask, Index(0, lambda: mask.resize_(2, 2, 2))]
    index = torch.zeros(1000, dtype=torch.int64)
    assert x[index, Sequence([1], lambda: index.set_(torch.tensor([1])))].tolist() == [[6, 7]]


@isolated
def test_elements_may_change_the_data_that_is_being_read():
    block = torch.ones(1000)
    with pytest.raises(ValueError, match=r"expected shape \[1000\]"):
        torch.tensor([Sequence([1.0] * 1000, lambda: block.resize_(1)), block])
    rows = [[1.0, 2.0], [3.0, 4.0]]
    rows[0][0] = Float(1, lambda: rows[1].extend([5.0] * 1000))
    with pytest.raises(ValueError, match="expected sequence of length 2"):
        torch.tensor(rows, dtype=torch.float32)
    growing = [1]
    with pytest.raises(ValueError, match="expected sequence of length"):
        torch.tensor(Sequence(growing, lambda: growing.append(1)))


@isolated
def test_an_operand_cannot_become_a_lazy_view_while_arguments_are_read():
    def conjugating():
        z.data = torch.tensor([1j])
        return lambda: setattr(z, "data", z.conj())

    z = torch.empty(0)
    for call in [
        lambda: z.sum(Index(0, conjugating())),
        lambda: z * NumPyFloat(1, conjugating()),
        lambda: z[[0], : Index(0, conjugating())],
        lambda: z[Sequence([0], conjugating())],
    ]:
        z.data = torch.tensor([1j])
        with pytest.raises(RuntimeError, match="while the arguments of a call were being read"):
            call()


@isolated
def test_a_warning_may_replace_the_operands():
    x = torch.empty(0)
    warnings.simplefilter("always")
    warnings.showwarning = lambda *_: x.set_(torch.tensor([7.0]))
    x.data = torch.ones(1000, 1000)
    with pytest.raises(IndexError):
        x[[slice(None), 900]]
    x.data = torch.ones(1000)
    assert torch.where(torch.ones(1, dtype=torch.uint8), x, x).tolist() == [7]
    x.data = torch.ones(1000, 1)
    assert x.var(-1).isnan().tolist() == [True] * 1000
    assert x.tolist() == [7]


@isolated
def test_the_owner_of_dropped_memory_may_replace_the_tensor_again():
    class Owner(bytearray):
        def __del__(self):
            x.data = torch.tensor([7.0])

    x = torch.frombuffer(Owner(4000), dtype=torch.float32).detach()
    x.data = torch.ones(1000)
    assert x.tolist() == [7]


@isolated
def test_a_weak_reference_callback_may_replace_the_owner_of_a_gradient():
    x = torch.ones(1000, requires_grad=True)
    x.grad = torch.zeros(1000)
    reference = weakref.ref(x.grad, lambda _: setattr(x, "data", torch.ones(1)))
    x.grad = None
    (x * 2).sum().backward()
    assert reference() is None
    assert x.grad.tolist() == [2]


@isolated
def test_the_collector_may_replace_operands_at_any_allocation():
    x, longer = torch.ones(40, 3), []

    def replace(phase, _):
        x.data = torch.ones(2, 3) if len(x) == 40 else torch.ones(40, 3)
        longer.append(len(x) == 40)

    calls = [
        lambda: torch.stack(x.unbind()),
        lambda: x.max(1).values,
        lambda: torch.tensor(x.tolist()),
        lambda: x.as_subclass(torch.nn.Parameter).data,
        lambda: torch.ones(x.shape),
        lambda: x.view([-1] + [1] * 40),
    ]
    gc.callbacks.append(lambda phase, details: phase == "start" and replace(phase, details))
    for threshold in 1, 2, 3:
        gc.set_threshold(threshold, 1 << 30)
        for call in calls * 5:
            result = call()
            assert len(result) in (2, 6, 40, 120) and result.eq(1).all()
    gc.callbacks.clear()
    assert True in longer and False in longer


@isolated
def test_index_may_call_the_operation_that_is_on_the_slow_path():
    class Subclass(torch.Tensor):
        pass

    def call_again():
        assert torch.cumsum(torch.tensor([1j]).conj(), 0).tolist() == [-1j]
        assert torch.cumsum(input=torch.ones(2, device="meta"), dim=0).is_meta

    x, dim = torch.ones(2).as_subclass(Subclass), Index(0, call_again)
    for result in torch.cumsum(x, dim), torch.cumsum(input=x, dim=dim):
        assert type(result) is Subclass and result.tolist() == [1, 2]

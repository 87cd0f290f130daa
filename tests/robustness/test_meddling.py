"""Python code that changes an operand in the middle of a call, or between forward and backward."""

import gc
import weakref

import pytest
from robustness.isolation import isolated

import rushlight as torch
from rushlight.autograd.graph import saved_tensors_hooks


class Index:
    def __init__(self, value, action):
        self.value, self.action = value, action

    def __index__(self):
        self.action()
        return self.value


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
def test_an_unpack_hook_must_return_data():
    x = torch.ones(2, 2, requires_grad=True)
    with saved_tensors_hooks(lambda saved: saved.to("meta"), lambda packed: packed):
        product = x @ x
    with pytest.raises(RuntimeError, match=r"unpack hook returned .* on meta"):
        product.sum().backward()


@isolated
def test_a_hook_that_shrinks_a_waiting_gradient_is_refused():
    x = torch.ones(1000, 100, requires_grad=True)
    # Addition passes its gradient on as it is, and the later term's hook runs first.
    first, second, gradient = x.softmax(1), x * 2, torch.ones(1000, 100)
    second.register_hook(lambda _: setattr(gradient, "data", torch.ones(1)))
    with pytest.raises(RuntimeError, match=r"SoftmaxBackward0: .*\[1000, 100\] was changed to"):
        (first + second * 3).backward(gradient)
    assert x.grad is None


@isolated
def test_a_hook_may_drop_the_graph_that_is_running():
    x = torch.ones(3, requires_grad=True)
    held = [x * 2]
    held.append((held[0] * 3).sum())
    held[0].register_hook(lambda grad: held.clear() or (gc.collect(), grad)[1])
    middle = weakref.ref(held[0])
    held[1].backward()
    assert x.grad.tolist() == [6, 6, 6]
    assert middle() is None

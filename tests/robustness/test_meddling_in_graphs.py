"""Python code that changes a graph's tensors in a hook, or between forward and backward."""

import gc
import weakref

import pytest
from support.isolation import isolated

import rushlight as torch
from rushlight.autograd.graph import get_gradient_edge, saved_tensors_hooks
from rushlight.nn import functional

# Each takes a matrix of 60 by 50, and its derivative reads saved tensors.
SAVING = [
    lambda x: x * x,
    torch.tanh,
    lambda x: x.softmax(1),
    lambda x: x @ x.T,
    lambda x: functional.linear(x, x, x[:, 0]),
    lambda x: functional.layer_norm(x, [50], x[0], x[1]),
    lambda x: functional.mse_loss(x, x.flip(0), reduction="none"),
    lambda x: functional.scaled_dot_product_attention(x[None], x[None], x[None]),
    lambda x: functional.conv1d(x[None], x[None, :, :3]),
]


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


def test_a_waiting_gradient_is_checked_before_more_is_added_to_it():
    x = torch.ones(3, requires_grad=True)
    shared, gradient = x.softmax(0), torch.ones(3)
    other = shared * 2
    other.register_hook(lambda _: setattr(gradient, "data", torch.ones(1000, 3)))
    with pytest.raises(RuntimeError, match=r"SoftmaxBackward0: .*\[3\] was changed to"):
        (shared + other * 3).backward(gradient)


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


@isolated
def test_an_unpack_hook_that_changes_the_gradient_in_flight_is_refused():
    x, changes = torch.rand(60, 50, requires_grad=True), []

    def unpack(saved):
        while changes:
            changes.pop()(gradient)
        return saved

    # The others hand a view of the gradient to the derivative that unpacks.
    for function in SAVING[:7]:
        for change in [
            lambda g: setattr(g, "data", torch.ones(1)),
            lambda g: setattr(g, "data", g.half()),
            lambda g: setattr(g, "data", torch.complex(g, g).conj().imag),
            lambda g: g.resize_(1 << 20),
        ]:
            with saved_tensors_hooks(torch.detach, unpack):
                result = function(x)
            gradient = torch.ones_like(result)
            changes.append(change)
            with pytest.raises(RuntimeError, match="was changed"):
                result.backward(gradient)


@isolated
def test_an_unpack_hook_may_move_the_gradient_and_earlier_saved_tensors():
    x, seen = torch.rand(60, 50, requires_grad=True), []

    def unpack(saved):
        gradient.data = gradient.mT.clone(memory_format=torch.contiguous_format).mT
        for earlier in seen:
            earlier.resize_(2 * earlier.numel() + 1)
        seen[:] = [saved.clone()]
        return seen[0]

    for function in SAVING:
        with saved_tensors_hooks(torch.detach, unpack):
            result = function(x)
        gradient = torch.rand_like(result)
        expected = torch.autograd.grad(function(x), x, gradient)
        torch.testing.assert_close(torch.autograd.grad(result, x, gradient), expected)


@isolated
def test_a_pack_hook_that_changes_the_result_cannot_mislead_its_derivative():
    x = torch.ones(1000, requires_grad=True)
    written = x * 1

    def pack(saved):
        written.data = torch.ones(2)
        return saved

    with saved_tensors_hooks(pack, torch.detach):
        written.index_add_(0, torch.arange(1000), x)
    with pytest.raises(RuntimeError, match="invalid gradient"):
        written.sum().backward()


@isolated
def test_a_computed_tensor_that_was_reshaped_behind_its_graph_is_refused_in_backward():
    def assign(tensor):
        tensor[-1] = 1.0
        return tensor

    def add_into(tensor):
        with pytest.warns(UserWarning, match="was resized"):
            torch.add(torch.ones(10_000), 1, out=tensor)

    reshapes = [
        lambda y: setattr(y, "data", torch.ones(10_000)),
        lambda y: y.set_(torch.ones(10_000)),
        add_into,
    ]
    uses = [lambda y: y[-1], lambda y: y.select(0, -1), lambda y: y.unbind()[-1], assign,
            lambda y: y[torch.tensor([-1])], lambda y: y.narrow(0, -2, 2), torch.sum]  # fmt: skip
    x = torch.ones(2, requires_grad=True)
    for reshape in reshapes:
        for use in uses:
            y = x * 2
            with torch.no_grad():
                reshape(y)
            with pytest.raises(RuntimeError, match=r"\[10000\].*\[2\]"):
                use(y).sum().backward()
    assert x.grad is None


def test_a_computed_tensor_may_be_widened_or_cast_behind_its_graph():
    x = torch.ones(2, requires_grad=True)
    y = x * 2
    y.data = torch.ones(3, 2, dtype=torch.float64)
    y[1:].sum().backward()
    assert x.grad.tolist() == [4, 4]


@isolated
def test_a_finaliser_may_use_a_leaf_whose_accumulator_is_being_freed():
    leaf, totals = torch.ones(2, requires_grad=True), []

    class User:
        def __del__(self):
            totals.append((leaf * 2).sum())

    # CPython puts off freeing an object that is nested too deeply.
    for depth in range(40, 60):
        nest = [User(), get_gradient_edge(leaf).node]
        for _ in range(depth):
            nest = [nest]
        del nest
        totals.pop().backward()
    assert leaf.grad.tolist() == [40, 40]


def test_gradients_add_into_a_conjugate_view():
    z = torch.tensor([1j], requires_grad=True)
    z.grad = torch.tensor([2j]).conj()
    z.backward(torch.tensor([5j]))
    assert z.grad.tolist() == [3j]


def test_a_view_whose_base_has_moved_is_not_added_to_in_place():
    x, kept = torch.ones(2, requires_grad=True), []

    class Shared(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            base = torch.ones(2)
            view = base[:]
            kept.append(view.detach())
            base.data = torch.zeros(2)
            return view

    (Shared.apply(x) + Shared.apply(x)).sum().backward()
    assert x.grad.tolist() == [2, 2]
    assert [tensor.tolist() for tensor in kept] == [[1, 1], [1, 1]]

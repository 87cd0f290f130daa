import pytest

import rushlight as torch
from rushlight.autograd import grad


def leaf(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def test_grad_gives_higher_derivatives_and_leaves_dot_grad_alone():
    x = leaf(2, 3)
    (first,) = grad((x * x * x).sum(), x, create_graph=True)
    (second,) = grad(first.sum(), [x])
    assert (first.tolist(), second.tolist(), x.grad) == ([12, 27], [12, 18], None)


def test_unused_inputs():
    x, unused = leaf(1), leaf(1, 2)
    with pytest.raises(RuntimeError, match="allow_unused"):
        grad(x * 2, (x, unused))
    assert grad(x * 2, (x, unused), allow_unused=True)[1] is None
    assert grad(x * 2, (x, unused), materialize_grads=True)[1].tolist() == [0, 0]
    with pytest.raises(ValueError):
        grad(x * 2, x, allow_unused=False, materialize_grads=True)


def test_inputs_may_be_a_generator_or_a_dict():
    x, y = leaf(2), leaf(5)
    assert [g.item() for g in grad(x * y, (t for t in (x, y)))] == [5, 2]
    assert {k: g.item() for k, g in grad(x * y, {"x": x, "y": y}).items()} == {"x": 5, "y": 2}


def test_backward_fills_only_the_given_inputs_even_if_they_are_not_leaves():
    x, y = leaf(2), leaf(5)
    middle = x * y
    (middle * 3).backward(inputs=[middle, y])
    assert (x.grad, y.grad.item(), middle.grad.item()) == (None, 6, 3)


def test_backward_from_several_tensors():
    x = leaf(1, 2)
    torch.autograd.backward([x * 2, x.sum()], [torch.tensor([1.0, 10.0]), None])
    assert x.grad.tolist() == [3, 21]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: grad(x.sum(), []), RuntimeError),
        (lambda x: grad(x.sum(), None), TypeError),
        (lambda x: grad(x.sum(), [3]), TypeError),
        (lambda x: grad(x.sum(), torch.ones(1)), RuntimeError),
        (lambda x: grad([x, x], x, [x]), RuntimeError),
        (lambda x: grad(x, x, ["one"]), TypeError),
        (lambda x: grad([((x * 2).grad_fn, 7)], x), RuntimeError),
        (lambda x: x.sum().backward(inputs=[]), RuntimeError),
        (lambda x: x.backward(2.0), TypeError),
        (lambda x: x.view(2, 1).detach_(), RuntimeError),
        (lambda x: x.detach().retain_grad(), RuntimeError),
        (lambda x: x.detach().register_hook(print), RuntimeError),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error):
        call(leaf(1, 2))


def test_tensor_hooks_run_in_order_and_can_be_removed():
    x = leaf(1)
    y = x * 2
    y.register_hook(lambda g: g + 1)
    y.register_hook(lambda g: g * 10)
    x.register_hook(lambda g: g * 0).remove()
    seen = []
    x.register_post_accumulate_grad_hook(lambda t: seen.append(t.grad.item()))
    y.retain_grad()
    y.backward()
    assert (y.grad.item(), seen) == (20, [40])


@pytest.mark.parametrize("result", [torch.ones(3).double(), torch.ones(1)])
def test_a_hook_may_not_change_the_shape_or_dtype(result):
    x = leaf(1)
    x.register_hook(lambda g: result)
    with pytest.raises(RuntimeError, match="has changed the"):
        (x * 2).backward()


def test_retained_grad_follows_writes_in_place():
    y = leaf(1) * 2
    y.retain_grad()
    y.mul_(5)
    (y * 3).backward()
    assert y.grad.item() == 3


def test_node_hooks():
    x, y = leaf(2), leaf(5)
    z = x * y
    z.grad_fn.register_prehook(lambda grads: (grads[0] * 2,))
    z.grad_fn.register_hook(lambda results, grads: (results[0] + grads[0], None))
    z.backward()
    assert (x.grad.item(), y.grad) == (12, None)
    assert z.grad_fn.next_functions[0][0].variable is x
    assert not hasattr(z.grad_fn, "variable")


def test_detach_in_place_makes_a_leaf():
    y = leaf(1) * 2
    assert y.detach_() is y and y.is_leaf and not y.requires_grad


def test_variable_is_any_tensor():
    x = torch.autograd.Variable(torch.ones(1), requires_grad=True)
    assert type(x) is torch.Tensor and x.requires_grad and isinstance(x, torch.autograd.Variable)


def test_the_version_goes_on_counting_after_data_is_replaced():
    x, other = torch.zeros(2).add_(1), torch.zeros(3).add_(1).add_(1).add_(1)
    x.data = other
    assert (x._version, x[0]._version, other._version) == (1, 1, 3)
    assert x.mul_(2)._version == 2


def test_backward_to_a_computed_tensor_runs_its_nodes_prehooks_and_keeps_the_rest():
    x, seen = leaf(0), []
    y = x.exp()
    y.grad_fn.register_prehook(lambda grads: seen.append(grads[0].item()))
    (3 * y).backward(inputs=y)
    assert (seen, y.grad.item(), x.grad) == ([3], 3, None)


def test_grad_of_a_computed_tensor_warns_unless_it_is_retained(recwarn):
    y = leaf(1) * 2
    assert y.grad is None and "not a leaf" in str(recwarn.pop(UserWarning).message)
    y.retain_grad()
    assert y.grad is None and not recwarn


def test_a_function_that_returns_one_tensor_twice_gets_both_gradients():
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: (x * 2,) * 2)
        backward = staticmethod(lambda ctx, first, second: 2 * (first + second))

    x = leaf(1)
    first, second = Twice.apply(x)
    assert first is second and grad(first + 10 * second, x)[0].item() == 22


def test_gradcheck_refuses_outputs_that_change_form():
    with pytest.raises(AssertionError, match="changed the outputs"):
        torch.autograd.gradcheck(lambda x: x[x >= 1], leaf(1, 2))

import gc
import weakref

import pytest

import rushlight as torch
from rushlight.autograd import Function, grad
from rushlight.autograd.function import once_differentiable


def leaf(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def define(forward, backward=None, **others):
    methods = dict(others, forward=forward, **({"backward": backward} if backward else {}))
    return type("Custom", (Function,), {k: staticmethod(f) for k, f in methods.items()})


class Square(Function):
    @staticmethod
    def forward(ctx, x, scale):
        assert not torch.is_grad_enabled()
        ctx.save_for_backward(x, None)
        ctx.scale = scale
        return x * x * scale

    @staticmethod
    def backward(ctx, g):
        x, nothing = ctx.saved_tensors
        assert ctx.needs_input_grad == (True, False) and nothing is None
        return g * x * 2 * ctx.scale, None


def test_first_and_second_derivatives():
    x = leaf(3)
    y = Square.apply(x, 5)
    assert type(y.grad_fn).__name__ == y.grad_fn.name() == "SquareBackward"
    (first,) = grad(y, x, create_graph=True)
    assert (first.item(), grad(first, x)[0].item()) == (30, 10)
    assert Square.apply(x.detach(), scale=5).grad_fn is None


def test_setup_context_sees_defaults_and_keywords():
    def setup_context(ctx, inputs, output):
        ctx.factor = inputs[1] * inputs[2]

    function = define(
        lambda x, a=2, b=3: x * a * b,
        lambda ctx, g: (g * ctx.factor, None, None),
        setup_context=setup_context,
    )
    x = leaf(1)
    assert [grad(y, x)[0].item() for y in (function.apply(x), function.apply(x, b=7))] == [6, 14]


def test_saved_output_has_its_history_and_makes_no_cycle():
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y)
        return y

    function, x = define(forward, lambda ctx, g: g * ctx.saved_tensors[0]), leaf(0)
    gc.disable()
    try:
        y = function.apply(x)
        assert grad(grad(y, x, create_graph=True), x)[0].item() == 1
        node = weakref.ref(y.grad_fn)
        del y
        assert node() is None
    finally:
        gc.enable()


def test_saved_tensors_are_checked_and_released():
    x = leaf(1) * 1
    y = Square.apply(x, 1)
    y.backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()
    y = Square.apply(x, 1)
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


@pytest.mark.parametrize("materialize", [True, False])
def test_outputs_of_every_kind(materialize):
    seen = []

    def forward(ctx, x):
        constant = x * 4
        ctx.mark_non_differentiable(constant)
        ctx.set_materialize_grads(materialize)
        return "text", x * 2, x * 3, constant, x.to(torch.int64)

    def backward(ctx, *grads):
        seen.extend(None if g is None else g.tolist() for g in grads)
        return grads[1] * 2

    x = leaf(1)
    text, *tensors = define(forward, backward).apply(x)
    assert text == "text" and [t.requires_grad for t in tensors] == [True, True, False, False]
    tensors[0].backward()
    assert seen == [None, [1]] + [[0] if materialize else None] * 3 and x.grad.item() == 2


def test_a_returned_input_becomes_a_view_that_cannot_be_written():
    x = leaf(1) * 1
    y = define(lambda ctx, x: x, lambda ctx, g: -g).apply(x)
    assert y is not x and grad(y, x)[0].item() == -1
    with pytest.raises(RuntimeError, match="custom Function"):
        y.add_(1)


def test_an_output_recorded_inside_forward_takes_the_functions_derivative():
    function, x = define(torch.enable_grad()(lambda ctx, x: x * 3), lambda ctx, g: g * 7), leaf(1)
    assert grad(function.apply(x).mul_(2), x)[0].item() == 14


def test_mark_dirty_rewrites_the_history_of_a_view_and_its_base():
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(3)

    function, x = define(forward, lambda ctx, g: g * 3), leaf(1, 1)
    base = x.clone()
    part = base.narrow(0, 1, 1)
    assert function.apply(part) is part
    assert grad(base.sum(), x)[0].tolist() == [1, 3]
    with pytest.raises(RuntimeError, match="leaf"):
        function.apply(x)


@pytest.mark.parametrize(
    ("backward", "error"),
    [
        (lambda ctx, g: g, RuntimeError),
        (lambda ctx, g: (g, g), RuntimeError),
        (lambda ctx, g: (1.0, None), TypeError),
        (lambda ctx, g: (torch.ones(3), None), RuntimeError),
        (None, NotImplementedError),
    ],
)
def test_bad_backward(backward, error):
    with pytest.raises(error):
        define(lambda ctx, x, n: x * n, backward).apply(leaf(1, 2), 2).sum().backward()


def test_once_differentiable_refuses_a_second_derivative():
    function, x = define(lambda ctx, x: x * 2, once_differentiable(lambda ctx, g: g * 2)), leaf(1)
    y = function.apply(x)
    (first,) = grad(y * y, x, create_graph=True)
    assert first.item() == 8
    with pytest.raises(RuntimeError, match="once_differentiable"):
        first.backward()


def test_backward_is_reentrant():
    def backward(ctx, g):
        with torch.enable_grad():
            inner = leaf(1)
            y = function.apply(inner, ctx.depth - 1) if ctx.depth else inner * 1
        return g * grad(y, inner)[0] * 2, None

    def forward(ctx, x, depth):
        ctx.depth = depth
        return x * 1

    function, x = define(forward, backward), leaf(1)
    assert grad(function.apply(x, 9), x)[0].item() == 2**10
    with pytest.raises(RecursionError):
        function.apply(x, -1).backward()

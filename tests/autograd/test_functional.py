import numpy as np
import pytest
from numpy.testing import assert_allclose

import rushlight as torch
from rushlight.autograd import Function, functional, gradcheck, gradgradcheck
from rushlight.autograd.gradcheck import GradcheckError

A = np.array([[1.0, 2.0], [3.0, 5.0], [-1.0, 0.5]])
X, V = np.array([0.3, -0.7]), np.array([2.0, 1.0])
JACOBIAN = np.cos(A @ X)[:, None] * A
HESSIAN = A.T @ (-np.sin(A @ X)[:, None] * A)


def wave(x):
    return (torch.tensor(A) @ x).sin()


def total(x):
    return wave(x).sum()


@pytest.mark.parametrize("strategy", ["reverse-mode", "forward-mode"])
def test_jacobian_and_hessian(strategy):
    x = torch.tensor(X)
    with torch.no_grad():
        assert_allclose(functional.jacobian(wave, x, vectorize=True, strategy=strategy), JACOBIAN)
    assert_allclose(functional.hessian(total, x, outer_jacobian_strategy=strategy), HESSIAN)


def test_products():
    x, v = torch.tensor(X), torch.tensor(V)
    value, product = functional.jvp(wave, x, v)
    assert_allclose(value, np.sin(A @ X))
    assert_allclose(product, JACOBIAN @ V)
    assert_allclose(functional.vjp(wave, x, value)[1], np.sin(A @ X) @ JACOBIAN)
    assert_allclose(functional.hvp(total, x, v)[1], HESSIAN @ V)
    assert_allclose(functional.vhp(total, x, v)[1], V @ HESSIAN)


def test_forward_derivative_of_a_function_that_passes_gradients_through():
    assert functional.jvp(lambda x: x + 1, torch.tensor(X), torch.tensor(V))[1].tolist() == [2, 1]


def test_forward_derivative_needs_a_differentiable_backward():
    x = torch.tensor(X)
    assert_allclose(
        functional.jvp(lambda x: Square.apply(x, lambda g, x: 2 * g * x), x, x)[1], 2 * X * X
    )
    with pytest.raises(NotImplementedError, match="Square"):
        functional.jvp(lambda x: Square.apply(x, lambda g, x: (2 * g * x).detach()), x, x)


def test_tuples_give_blocks_with_zeros_for_what_is_unused():
    x, y = torch.ones(2, 3), torch.tensor(4.0)
    blocks = functional.jacobian(lambda x, y: (x.sum(0) * y, y * 2), (x, y))
    assert [[b.shape for b in row] for row in blocks] == [[(3, 2, 3), (3,)], [(2, 3), ()]]
    assert not blocks[1][0].any() and blocks[1][1] == 2
    with pytest.raises(RuntimeError, match="strict"):
        functional.jacobian(lambda x, y: y * 2, (x, y), strict=True)


def test_jacobian_of_many_outputs_and_of_none():
    x = torch.arange(600.0)
    assert torch.equal(functional.jacobian(lambda s: x * s, torch.tensor(2.0)), x)
    assert functional.jacobian(lambda x: x[:0], x).shape == (0, 600)


def test_create_graph_makes_results_differentiable():
    x = torch.tensor(X, requires_grad=True)
    assert gradcheck(lambda x: functional.jacobian(wave, x, create_graph=True), x)
    assert gradcheck(
        lambda x, v: functional.jvp(wave, x, v, create_graph=True),
        (x, x.detach().clone().requires_grad_()),
    )
    assert not functional.jacobian(wave, x).requires_grad


def test_batched_gradients():
    x = torch.tensor(X, requires_grad=True)
    (rows,) = torch.autograd.grad(wave(x), x, torch.eye(3).double(), is_grads_batched=True)
    assert_allclose(rows, JACOBIAN)


@pytest.mark.parametrize("fast_mode", [False, True])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_gradcheck_accepts_right_derivatives(fast_mode, dtype):
    torch.manual_seed(0)
    x, y = (torch.randn(2, 3, dtype=dtype).t().requires_grad_() for _ in range(2))

    def func(x, power, y):
        return x**power * y.conj(), x.abs().sum(), x.real > 0

    before = x.detach().clone()
    assert gradcheck(func, (x, 2, y), fast_mode=fast_mode, check_forward_ad=True)
    assert gradgradcheck(func, (x, 2, y), fast_mode=fast_mode, gen_non_contig_grad_outputs=True)
    assert torch.equal(x, before) and x.grad is None


class Square(Function):
    @staticmethod
    def forward(ctx, x, derivative):
        ctx.save_for_backward(x)
        ctx.derivative = derivative
        return x * x

    @staticmethod
    def backward(ctx, grad):
        return ctx.derivative(grad, *ctx.saved_tensors), None


@pytest.mark.parametrize("fast_mode", [False, True])
def test_gradcheck_finds_wrong_derivatives(fast_mode):
    x = torch.tensor(X, requires_grad=True)
    with pytest.raises(GradcheckError, match="mismatch"):
        gradcheck(Square.apply, (x, lambda g, x: g * x), fast_mode=fast_mode)
    assert not gradcheck(lambda x: x.detach() * 2, x, fast_mode=fast_mode, raise_exception=False)
    flat = (x, lambda g, x: 2 * g * x.detach())
    assert gradcheck(Square.apply, flat, fast_mode=fast_mode)
    assert not gradgradcheck(Square.apply, flat, fast_mode=fast_mode, raise_exception=False)
    with pytest.raises(GradcheckError, match="reentrant"):
        noisy = (x, lambda g, x: 2 * g * x + 1e-9 * torch.rand(2))
        gradcheck(Square.apply, noisy, fast_mode=fast_mode)

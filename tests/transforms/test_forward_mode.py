"""Tangents through views, writes, nesting, backward passes and derivatives of the user's own."""

import gc
import weakref

import pytest

import rushlight as torch
from rushlight.autograd import Function, forward_ad, functional, gradcheck, gradgradcheck
from rushlight.func import grad, hessian, jacfwd, jacrev, jvp, linearize, vmap
from rushlight.testing import assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    yield
    assert not torch._C._handlers()


def doubles(*shape):
    return torch.randn(shape, dtype=torch.float64)


def into_plain(x):
    out = torch.zeros(3, 3, dtype=x.dtype)
    column, corner = out[:, 0], out.view(-1)[-1]
    out[1] = x.sin()
    out.diagonal().copy_(x * x)
    out.t()[2].mul_(x)
    return column * corner


def through_complex_views(x):
    z = torch.complex(x, x.cos())
    z.imag.mul_(x)
    z.conj()[0].add_(z[1] * 1j)
    return torch.view_as_real(z).sum(1)


def reshaping_in_place(x):
    y = torch.outer(x, x.exp())
    row = y[0]
    y.t_().unsqueeze_(0)
    y[0, 0] = x
    return row + y[0].as_strided((3,), (4,))


def by_index(x):
    out = x.new_zeros(4)
    out[torch.tensor([3, 1])] = x[:2] ** 2
    out.index_add_(0, torch.tensor([0, 0, 1]), x).masked_fill_(torch.arange(4) == 2, 5)
    out.scatter_(0, torch.tensor([2]), x[2:].exp())
    return out.clone().cumsum_(0)


WRITERS = [into_plain, through_complex_views, reshaping_in_place, by_index]


@pytest.mark.parametrize("function", WRITERS)
def test_tangents_follow_writes(function):
    x, step = doubles(3), 1e-6 * torch.eye(3, dtype=torch.float64)
    expected = torch.stack([(function(x + h) - function(x - h)) / 2e-6 for h in step], -1)
    assert_close(jacfwd(function)(x), expected, rtol=1e-6, atol=1e-6)
    tangent = doubles(3)
    assert_close(jvp(function, (x,), (tangent,))[1], expected @ tangent, rtol=1e-6, atol=1e-6)
    assert_close(linearize(function, x)[1](tangent), expected @ tangent, rtol=1e-6, atol=1e-6)


def test_detaching_drops_the_tangent():
    x = doubles(3)
    for drop in (torch.Tensor.detach, lambda a: a.data, lambda a: (a * 1).detach_()):
        assert not jvp(lambda a, drop=drop: drop(a)[1:] * 2, (x,), (x,))[1].any()


def test_inference_mode_keeps_tangents_through_views():
    x = doubles(3)
    expected = jvp(into_plain, (x,), (x,))
    with torch.inference_mode():
        assert_close(jvp(into_plain, (x,), (x,)), expected)


def smooth(x):
    out = torch.zeros(2, dtype=x.dtype)
    out[0] = x.softmax(0)[0] * x.norm() if x[0] > -9 else x[0]
    out[1] = torch.linalg.solve(torch.outer(x, x) + torch.eye(3), x).prod()
    return out.logsumexp(0)


@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize("inner", [jacfwd, jacrev])
def test_second_derivatives_in_any_order(outer, inner):
    x = doubles(3)
    assert_close(outer(inner(smooth))(x), functional.hessian(smooth, x))


@pytest.mark.parametrize("order", range(8))
def test_third_derivatives_in_any_order(order):
    def function(x):
        return (x.sin() * x.flip(0)).cumprod(0).std()

    x, derivative, expected = doubles(2, 3), function, function
    for bit in range(3):
        derivative, expected = (
            (jacfwd, jacrev)[order >> bit & 1](derivative),
            jacrev(expected, chunk_size=1),
        )
    assert_close(vmap(derivative)(x), torch.stack([expected(row) for row in x]))


def test_linearize_serves_a_batch_and_does_not_see_later_writes():
    def function(x):
        weight = torch.tensor([2.0, 3.0])
        with torch.no_grad():
            product = weight * x.square()
        weight.zero_()
        return product.cumprod(0)

    x = torch.tensor([1.0, 2.0])
    assert_close(vmap(linearize(function, x)[1])(torch.eye(2)).t(), jacfwd(function)(x))


def test_levels_of_dual_tensors_nest():
    x = torch.tensor(2.0)
    with forward_ad.dual_level() as outer:
        a = forward_ad.make_dual(x, torch.tensor(1.0))
        with forward_ad.dual_level():
            b = forward_ad.make_dual(a, torch.tensor(1.0))
            assert forward_ad.unpack_dual(b * b, level=outer).tangent.item() == 4
            slope = forward_ad.unpack_dual(b**3).tangent
        assert [part.item() for part in forward_ad.unpack_dual(slope)] == [12, 12]


def test_dual_tensors_inside_a_map():
    x, t = doubles(4, 3), doubles(3)
    with forward_ad.dual_level():
        found = vmap(lambda a: forward_ad.unpack_dual(forward_ad.make_dual(a, t).exp()).tangent)(x)
    assert_close(found, x.exp() * t)


def test_backward_leaves_a_tangent_on_grad_and_a_tangents_history_is_held_constant():
    x = doubles(3).requires_grad_()
    with forward_ad.dual_level():
        (forward_ad.make_dual(x, x.sin()) ** 3).sum().backward()
        assert_close(tuple(forward_ad.unpack_dual(x.grad)), (3 * x**2, 6 * x * x.sin()))


def test_a_long_run_does_not_keep_its_dead_tensors():
    x, first = torch.ones(1000), []

    def function(a):
        for step in range(2000):
            a = a * 1
            if step == 0:
                first.append(weakref.ref(a.untyped_storage()))
        gc.collect()
        assert first[0]() is None
        return a

    assert jvp(function, (x,), (x,))[1].equal(x)


class Cube(Function):
    """Its backward is that of a square, to show which rule ran."""

    generate_vmap_rule = True
    forward = staticmethod(lambda x, power: x**power)
    backward = staticmethod(lambda ctx, grad: ((grad * 2 * ctx.saved_tensors[1]).tanh(), None))
    jvp = staticmethod(lambda ctx, t, _: 3 * ctx.saved_tensors[0] ** 2 * t)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0], output)
        ctx.save_for_forward(inputs[0])


class WholeCube(Cube):
    generate_vmap_rule = False
    vmap = staticmethod(lambda info, dims, x, power: (WholeCube.apply(x, power), dims[0]))


@pytest.mark.parametrize("cube", [Cube, WholeCube])
def test_forward_over_reverse_runs_a_custom_backward_on_dual_tensors(cube):
    def function(x):
        return cube.apply(x.sin(), 3).square()

    def gradient(x):
        return (2 * x.sin() ** 3 * 2 * x.sin() ** 3).tanh() * x.cos()

    x = doubles(4, 3)
    expected = vmap(jacfwd(gradient))(x)
    assert_close(hessian(lambda a: function(a).sum())(x[0]), expected[0])
    assert_close(vmap(hessian(lambda a: function(a).sum()))(x), expected)
    assert_close(jacfwd(jacrev(function))(x[0]).sum(0), expected[0])
    assert_close(jacfwd(vmap(grad(lambda a: function(a).sum())))(x).sum(2), expected)
    third = jacfwd(jacfwd(grad(lambda a: function(a).sum())))(x[0])
    assert_close(third, jacfwd(jacfwd(gradient))(x[0]))


def test_forward_over_reverse_follows_hooks_and_no_grad():
    seen = []

    def hooked(x):
        hidden = x.sin()
        hidden.register_hook(lambda g: g.clamp(max=0.5) ** 2)
        hidden.register_hook(seen.append)
        return hidden.square().sum()

    def unrecorded(x):
        with torch.no_grad():
            square = x * x
        return (x * square).sum()

    x = doubles(5)
    assert_close(
        hessian(hooked)(x), jacfwd(lambda a: (2 * a.sin()).clamp(max=0.5) ** 2 * a.cos())(x)
    )
    assert len(seen) == 1
    assert_close(hessian(unrecorded)(x), (2 * x).diag())


def test_a_function_that_writes_to_its_input():
    class Double(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(2)

        jvp = staticmethod(lambda ctx, tangent: tangent.mul_(2))

    def function(x):
        y = x + 1
        Double.apply(y[1:])
        return y + x

    assert jacfwd(function)(torch.ones(2)).tolist() == [[2, 0], [0, 3]]


def test_gradcheck_makes_its_forward_and_batched_checks():
    class Unbatchable(Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, g: torch.from_numpy(g.numpy() * 2))
        jvp = staticmethod(lambda ctx, t: torch.from_numpy(t.numpy() * 2))

    x = doubles(3).requires_grad_()
    assert gradcheck(Unbatchable.apply, x, check_forward_ad=True)
    for flag in ("check_batched_grad", "check_batched_forward_grad"):
        with pytest.raises(RuntimeError, match="batched"):
            gradcheck(Unbatchable.apply, x, check_forward_ad=True, **{flag: True})
        assert gradcheck(smooth, x, check_forward_ad=True, **{flag: True})
    assert gradgradcheck(smooth, x, check_fwd_over_rev=True, check_batched_grad=True)


@pytest.mark.parametrize("vectorize", [False, True])
def test_functional_derivatives_by_forward_mode(vectorize):
    inputs = doubles(3), doubles()

    def function(x, scale):
        return smooth(x) * scale**2

    found = functional.hessian(
        function, inputs, vectorize=vectorize, outer_jacobian_strategy="forward-mode"
    )
    assert_close(found, functional.hessian(function, inputs))


def test_a_dirichlet_draw_has_one_jacobian_in_every_mode():
    def draw(concentration):
        torch.manual_seed(0)
        return torch.distributions.Dirichlet(concentration).rsample()

    concentration, direction = torch.tensor([[1.0, 2.0, 3.0], [0.5, -1.0, 2.0]]).double()
    expected = torch.autograd.functional.jacobian(draw, concentration)
    found = torch.func.jvp(draw, (concentration,), (direction,))[1]
    torch.testing.assert_close(found, expected @ direction)
    first = torch.func.vmap(torch.func.grad(lambda each: draw(each)[0]), randomness="different")
    torch.testing.assert_close(first(concentration[None])[0], expected[0])


def test_a_module_with_a_backward_hook_is_mapped_and_has_tangents():
    layer, x = torch.nn.Linear(3, 2), torch.rand(4, 3)
    layer.register_full_backward_hook(lambda module, inputs, outputs: (inputs[0] * 2,))
    torch.testing.assert_close(torch.func.jvp(layer, (x,), (x,))[1], x @ layer.weight.T)
    slopes = torch.func.vmap(torch.func.grad(lambda row: layer(row).sum()))(x)
    torch.testing.assert_close(slopes, 2 * layer.weight.sum(0).expand(4, 3))


def seeded_draw(kind):
    return lambda x: (torch.manual_seed(0), kind(x).rsample())[1]


@pytest.mark.parametrize(
    "function",
    [
        seeded_draw(lambda x: torch.distributions.Beta(x, 2 * x)),
        seeded_draw(torch.distributions.ContinuousBernoulli),
        lambda x: torch.cdist(x[:, None], x[:, None], compute_mode="use_mm_for_euclid_dist"),
        lambda x: torch.distributions.ExponentialFamily.entropy(torch.distributions.Gamma(x, x)),
        torch.unique,
    ],
)
def test_shortcuts_for_tensors_with_no_gradient_keep_tangents(function):
    x = torch.tensor([0.25, 0.5, 0.75], dtype=torch.float64)
    expected = torch.autograd.functional.jacobian(function, x) @ x
    assert expected.any()
    torch.testing.assert_close(torch.func.jvp(function, (x,), (x,))[1], expected)

import itertools
from collections import OrderedDict, defaultdict, deque, namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rushlight as torch
from rushlight import func
from rushlight.utils import _pytree as pytree


def number(value):
    return torch.tensor(value, dtype=torch.float64)


def by_jvp(f):
    return lambda x: func.jvp(f, (x,), (torch.ones_like(x),))[1]


def by_vjp(f):
    return lambda x: func.vjp(f, x)[1](torch.ones_like(x))[0]


def through_vmap(f):
    return lambda x: func.vmap(func.grad(f))(x.expand(2)).mean()


DERIVATIVES = [func.grad, func.jacrev, func.jacfwd, by_jvp, by_vjp, through_vmap]


@pytest.mark.parametrize("innermost", DERIVATIVES)
def test_transforms_nest_in_any_order(innermost):
    for outer, middle in itertools.product(DERIVATIVES, repeat=2):
        third = outer(middle(innermost(lambda x: x.sin() * x)))(number(0.7))
        assert not third.requires_grad
        assert_allclose(third, -3 * np.sin(0.7) - 0.7 * np.cos(0.7))


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product(DERIVATIVES, repeat=2)))
def test_an_inner_derivative_does_not_see_the_outer_variable(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x + y)(x))(number(3.0)) == 1


def test_results_are_differentiable_in_outside_parameters_unless_under_no_grad():
    weight = number(2.0).requires_grad_()
    slope = func.grad(lambda x: weight**2 * x)
    slope(number(1.0)).backward()
    assert weight.grad == 4
    for context in (torch.no_grad, torch.inference_mode):
        with context():
            result = slope(number(1.0))
        assert result == 4 and not result.requires_grad


def test_containers_argnums_and_aux():
    def loss(scale, params, shift):
        return (params["w"] * scale + shift).sum(), {"twice": params["w"] * 2}

    params = {"w": torch.ones(2), "unused": torch.ones(1)}
    (for_params, for_shift), (value, aux) = func.grad_and_value(loss, (1, -1), True)(
        3, params, torch.tensor(1.0)
    )
    assert {k: v.tolist() for k, v in for_params.items()} == {"w": [3, 3], "unused": [0]}
    assert (for_shift, value) == (2, 8) and not aux["twice"].requires_grad


def test_jacobians_agree_for_tall_and_wide_functions():
    for shape in [(5, 2), (2, 5)]:
        matrix = torch.arange(10.0).view(shape)
        for transform in (func.jacrev, func.jacfwd):
            assert torch.equal(transform(matrix.mv)(torch.ones(shape[1])), matrix)
    assert func.hessian(lambda x: x.prod())(number([2.0, 3.0])).tolist() == [[0, 1], [1, 0]]
    value, push = func.linearize(torch.exp, number(0.0))
    assert (value, push(number(2.0)), push(number(3.0))) == (1, 2, 3)


def test_vmap_dimensions():
    x, y = torch.arange(6.0).view(2, 3), torch.arange(2.0)
    mapped = torch.vmap(
        lambda d, k: (d["x"] * d["y"] * k, d["y"]), ({"y": None, "x": 1}, None), (-1, None)
    )
    product, same = mapped({"x": x, "y": y}, 2)
    assert torch.equal(product, x * y[:, None] * 2) and same is y
    assert torch.vmap(torch.vmap(torch.mul, (None, 0)), (0, None))(y, x[0]).shape == (2, 3)
    assert torch.vmap(lambda row: row[:2])(torch.ones(0, 3)).shape == (0, 2)


def test_vmap_may_write_to_its_slices():
    x = torch.ones(3, 2, requires_grad=True)
    base = x * torch.arange(1.0, 4.0)[:, None]
    (torch.vmap(lambda row: row.mul_(2))(base).sum() + base.sum()).backward()
    assert x.grad[:, 0].tolist() == [4, 8, 12]


def test_vmap_randomness():
    def noise(randomness):
        return torch.vmap(lambda x: x + torch.rand(()), randomness=randomness)(torch.zeros(3))

    assert [len(set(noise(mode).tolist())) for mode in ("same", "different")] == [1, 3]
    with pytest.raises(RuntimeError, match="randomness"):
        noise("error")


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: func.grad(torch.sin)(x), RuntimeError),
        (lambda x: func.grad(torch.sum, 1)(x), RuntimeError),
        (lambda x: func.grad(torch.sum, has_aux=True)(x), RuntimeError),
        (lambda x: func.grad(torch.sum)(x.long()), RuntimeError),
        (lambda x: func.jvp(torch.sin, (x,), (x[:1],)), RuntimeError),
        (lambda x: func.jvp(torch.sin, x, x), RuntimeError),
        (lambda x: func.vmap(torch.add)(x, x[:1]), ValueError),
        (lambda x: func.vmap(torch.add)(x, 1), ValueError),
        (lambda x: func.vmap(torch.sin, 1)(x), ValueError),
        (lambda x: func.vmap(torch.sin, (0, 0))(x), ValueError),
        (lambda x: func.vmap(torch.sin, out_dims=None)(x), ValueError),
        (lambda x: func.vmap(lambda _: 1.0)(x), ValueError),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error):
        call(torch.arange(2.0))


def test_ensembles_and_per_sample_gradients():
    torch.manual_seed(0)
    models, x = [torch.nn.Linear(3, 1) for _ in range(2)], torch.randn(4, 3)
    model, weight = models[0], models[0].weight
    params, buffers = func.stack_module_state(models)
    outputs = func.vmap(lambda p, b: func.functional_call(model, (p, b), x))(params, buffers)
    assert torch.equal(outputs, torch.stack([each(x) for each in models]))
    gradient = func.grad(lambda p, row: func.functional_call(model, p, row).sum())
    per_sample = func.vmap(gradient, (None, 0))(dict(model.named_parameters()), x)
    assert torch.equal(per_sample["weight"][:, 0], x) and model.weight is weight


def test_functional_call_ties_weights_and_restores_them_after_an_error():
    first, second = (torch.nn.Linear(1, 1, bias=False) for _ in range(2))
    weight = second.weight = first.weight
    model, three = torch.nn.Sequential(first, second), {"0.weight": torch.full((1, 1), 3.0)}
    assert func.functional_call(model, three, torch.ones(1), strict=True) == 9
    assert func.functional_call(model, three, torch.ones(1), tie_weights=False) == 3 * weight
    with pytest.raises(RuntimeError):
        func.functional_call(model, three, torch.ones(5))
    assert first.weight is second.weight is weight


def test_pytrees_round_trip():
    point = namedtuple("point", "x y")
    tree = [point(1, (2,)), OrderedDict(a=3), defaultdict(list, b=deque([4], 2)), {"c": None}]
    leaves, spec = pytree.tree_flatten(tree)
    assert leaves == [1, 2, 3, 4, None] and repr(spec.unflatten(leaves)) == repr(tree)
    for path, leaf in pytree.tree_leaves_with_path(tree):
        assert eval(f"tree{pytree.keystr(path)}") == pytree.key_get(tree, path) == leaf
    assert pytree.tree_map(max, {"a": 1, "b": 5}, {"b": 2, "a": 3}) == {"a": 3, "b": 5}
    assert pytree.tree_map_only(int, str, (1, 2.0)) == ("1", 2.0)
    assert pytree.tree_map(torch.neg, torch.ones(1, 2).max(1)).values == -1
    with pytest.raises(ValueError):
        pytree.tree_map(max, [1, 2], (1, 2))


@pytest.mark.parametrize("rows", [1, 3])
def test_a_forward_jacobian_has_the_dtype_of_its_output(rows):
    def widen(x):
        return x.double().sum().repeat(rows), torch.ones(1, dtype=torch.float64)

    assert [block.dtype for block in func.jacfwd(widen)(torch.ones(2))] == [torch.float64] * 2
    assert [block.dtype for block in func.jacrev(widen)(torch.ones(2))] == [torch.float32] * 2


def test_leaf_spec_is_a_class():
    assert pytree.LeafSpec() == pytree.tree_structure(1)
    assert isinstance(pytree.tree_structure(1), pytree.LeafSpec)
    assert not isinstance(pytree.tree_structure([1]), pytree.LeafSpec)


def test_history_from_before_a_transform_counts_without_being_searched():
    source = number(2).requires_grad_()
    captured = source * 3
    # Only a search to the very start of the history could notice this.
    source.requires_grad_(False)
    assert func.grad(lambda x: x * x * captured)(number(1)).requires_grad
    assert not func.grad(lambda x: x * x * source)(number(1)).requires_grad


def test_a_long_loop_of_gradients_is_differentiated():
    start = x = number(1).requires_grad_()
    for _ in range(500):
        x = x - 0.001 * func.grad(torch.square)(x)
    assert_allclose(torch.autograd.grad(x, start)[0].item(), 0.998**500)

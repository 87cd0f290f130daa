import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rushlight
from rushlight import optim

NATIVE = [
    ("SGD", {}),
    ("SGD", dict(momentum=0.9, dampening=0.2, weight_decay=0.1)),
    ("SGD", dict(momentum=0.9, nesterov=True, maximize=True)),
    ("Adam", {}),
    ("Adam", dict(betas=(0.3, 0.5), amsgrad=True, weight_decay=0.1, maximize=True)),
    ("AdamW", dict(weight_decay=0.3)),
    ("RMSprop", {}),
    ("RMSprop", dict(momentum=0.5, centered=True, weight_decay=0.1, maximize=True)),
]
OTHERS = [
    ("Adadelta", dict(weight_decay=0.1)),
    ("Adagrad", dict(lr_decay=0.1, initial_accumulator_value=0.5)),
    ("Adamax", dict(weight_decay=0.1)),
    ("NAdam", dict(weight_decay=0.1, decoupled_weight_decay=True)),
    ("RAdam", dict(weight_decay=0.1)),
    ("ASGD", dict(t0=2, lambd=0.1)),
    ("Rprop", dict(step_sizes=(0.004, 0.02))),
    ("Adafactor", dict(weight_decay=0.1)),
    ("LBFGS", dict(max_iter=2, history_size=3)),
    ("LBFGS", dict(max_iter=3, line_search_fn="strong_wolfe")),
]


def parameters(torch, dtype="float64"):
    rng = np.random.default_rng(0)
    values = [rng.normal(size=shape) for shape in [(3, 7), (5,), ()]]
    values = [x + 0.5j * np.cos(x) if "complex" in dtype else x for x in values]
    return [torch.tensor(np.asarray(x, dtype), requires_grad=True) for x in values]


def train(optimizer, steps):
    params = optimizer.param_groups[0]["params"]

    def closure():
        optimizer.zero_grad()
        loss = sum(((p - 0.3).abs() ** 2 + p.abs() ** 4).sum() for p in params)
        loss.backward()
        return loss

    for _ in range(steps):
        optimizer.step(closure)
    return np.concatenate([p.detach().numpy().ravel() for p in params])


def moved(value, torch):
    if isinstance(value, dict):
        return {key: moved(item, torch) for key, item in value.items()}
    if isinstance(value, list):
        return [moved(item, torch) for item in value]
    return torch.tensor(value.detach().numpy()) if hasattr(value, "numpy") else value


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("name", "options"), NATIVE + OTHERS)
def test_steps_and_state_match_pytorch_and_move_both_ways(name, options, dtype):
    torch = pytest.importorskip("torch")
    ours, theirs = (
        getattr(t.optim, name)(parameters(t, dtype), lr=0.01, **options) for t in (rushlight, torch)
    )
    assert ours.defaults == theirs.defaults
    if name == "Adafactor" and dtype == "complex128":
        with pytest.raises(RuntimeError, match="complex"):
            train(ours, 1)
        return
    assert_allclose(train(ours, 4), train(theirs, 4), rtol=1e-7)
    our_state, their_state = moved(ours.state_dict(), torch), moved(theirs.state_dict(), rushlight)
    assert our_state["param_groups"] == their_state["param_groups"]
    assert {k: set(v) for k, v in our_state["state"].items()} == {
        k: set(v) for k, v in their_state["state"].items()
    }
    ours.load_state_dict(their_state)
    theirs.load_state_dict(our_state)
    assert_allclose(train(ours, 5), train(theirs, 5), rtol=1e-7)


@pytest.mark.parametrize("max_eval", [3, 7, 100])
@pytest.mark.parametrize("lr", [1e-3, 1, 30])
def test_line_search_visits_the_points_that_pytorch_does(lr, max_eval):
    def visits(torch):
        x, seen = torch.tensor([-1.2, 1.0], dtype=torch.float64, requires_grad=True), []
        optimizer = torch.optim.LBFGS([x], lr, 8, max_eval, line_search_fn="strong_wolfe")

        def rosenbrock():
            optimizer.zero_grad()
            seen.append(x.tolist())
            loss = (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2
            loss.backward()
            return loss

        for _ in range(2):
            optimizer.step(rosenbrock)
        return seen

    assert_allclose(visits(rushlight), visits(pytest.importorskip("torch")), rtol=1e-6)


def test_muon_steps_along_a_nearly_orthogonal_matrix():
    weight = rushlight.zeros(4, 2, requires_grad=True)
    weight.grad = rushlight.tensor([[3.0, 0], [0, 0.2], [0, 0], [0, 0]])
    optim.Muon([weight], lr=0.5**0.5).step()
    assert_allclose(weight.detach(), -np.eye(4, 2), atol=0.35)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "options"), NATIVE)
def test_the_native_step_agrees_with_the_general_one(name, options, dtype):
    def run(lr):
        params = parameters(rushlight, dtype)
        params[0].data = params[0].data.t()
        params.append(rushlight.linspace(-1, 1, 70_001, dtype=params[0].dtype).requires_grad_())
        optimizer = getattr(optim, name)(params, lr=lr, **options)
        result = train(optimizer, 4)
        return result, len(optimizer._step_natively(optimizer.param_groups[0], optimizer.state))

    # A rate that is a tensor takes the general path.
    (native, left), (general, all_left) = run(2**-7), run(rushlight.tensor(2**-7))
    assert (left, all_left) == (0, 4)
    assert_allclose(native, general, rtol=0, atol=8 * np.finfo(dtype).eps)


def test_state_that_does_not_fit_its_parameter_is_an_error():
    params = parameters(rushlight)
    optimizer = optim.Adam(params)
    train(optimizer, 1)
    optimizer.state[params[0]]["exp_avg"] = rushlight.zeros(2, dtype=rushlight.float64)
    with pytest.raises(RuntimeError):
        train(optimizer, 1)


def test_strided_parameters_and_gradients_are_stepped():
    param = rushlight.zeros(6)[::2].requires_grad_()
    dense, idle = (rushlight.zeros(3, requires_grad=True) for _ in range(2))
    param.grad, dense.grad = rushlight.ones(3), rushlight.ones(1).expand(3)
    optimizer = optim.SGD([param, dense, idle], lr=0.5)
    optimizer.step()
    assert [p.tolist() for p in (param, dense, idle)] == [[-0.5] * 3, [-0.5] * 3, [0] * 3]


@pytest.mark.parametrize(
    "name", ["SGD", "Adam", "RMSprop", "Adagrad", "Adadelta", "NAdam", "RAdam", "Adamax", "ASGD"]
)
def test_a_differentiable_step_has_the_right_derivative(name):
    def step(start, gradient):
        param = start.clone()
        param.grad = gradient
        getattr(optim, name)([param], lr=0.1, weight_decay=0.1, differentiable=True).step()
        return param

    start = parameters(rushlight)[1]
    assert rushlight.autograd.gradcheck(step, (start, start.detach().cos().requires_grad_()))


def test_hooks_zero_grad_and_copies():
    optimizer, events = optim.Adam([("weight", parameters(rushlight)[0])]), []
    optimizer.register_step_pre_hook(lambda *_: events.append("before"))
    handle = optimizer.register_step_post_hook(lambda *_: events.append("after"))
    train(optimizer, 1)
    handle.remove()
    train(optimizer, 1)
    assert events == ["before", "after", "before"]
    assert optimizer.state_dict()["param_groups"][0]["param_names"] == ["weight"]
    twins = [copy.deepcopy(optimizer), pickle.loads(pickle.dumps(optimizer))]
    expected = train(optimizer, 2)
    for twin in twins:
        assert (train(twin, 2) == expected).all()
    optimizer.zero_grad(set_to_none=False)
    assert not optimizer.param_groups[0]["params"][0].grad.any()


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda p: optim.SGD(p[0]), TypeError),
        (lambda p: optim.SGD([]), ValueError),
        (lambda p: optim.SGD([1.0]), TypeError),
        (lambda p: optim.SGD([p[0] * 2]), ValueError),
        (lambda p: optim.SGD([{"params": set(p)}]), TypeError),
        (lambda p: optim.SGD([{"params": p}, {"params": p[0]}]), ValueError),
        (lambda p: optim.SGD(p, nesterov=True), ValueError),
        (lambda p: optim.Adam(p, lr=-1), ValueError),
        (lambda p: optim.Adam(p, betas=(0.9, 1.0)), ValueError),
        (lambda p: optim.Muon(p), ValueError),
        (lambda p: optim.Adam(p).load_state_dict(optim.Adam(p[:1]).state_dict()), ValueError),
    ],
)
def test_bad_arguments(make, error):
    with pytest.raises(error):
        make(parameters(rushlight))


def test_foreach_functions():
    xs = [rushlight.tensor([3.0, -4.0]), rushlight.tensor([1.0])]

    def listed(tensors):
        return [x.tolist() for x in tensors]

    assert listed(rushlight._foreach_add(xs, xs, alpha=2)) == [[9, -12], [3]]
    assert listed(rushlight._foreach_maximum(xs, [0, 2])) == [[3, 0], [2]]
    assert listed(rushlight._foreach_addcmul(xs, xs, xs, [1, -1])) == [[12, 12], [0]]
    assert listed(rushlight._foreach_pow(2, xs)) == [[8, 1 / 16], [2]]
    assert listed(rushlight._foreach_norm(xs)) == [5, 1]
    rushlight._foreach_mul_(xs, 2)
    assert listed(xs) == [[6, -8], [2]]
    with pytest.raises(RuntimeError):
        rushlight._foreach_add_(xs, [1])


def test_foreach_operands_by_keyword():
    xs, ends, weights = ([rushlight.tensor([value])] for value in (2.0, 10.0, 0.25))
    results = [
        rushlight._foreach_lerp(xs, weights=weights, tensors1=ends),
        rushlight._foreach_mul(xs, scalar=2),
        rushlight._foreach_maximum(xs, scalars=[4]),
        rushlight._foreach_addcmul(xs, xs, xs, scalars=[0.5]),
        rushlight._foreach_powsum(xs),
    ]
    assert [result.item() for (result,) in results] == [4] * 5


def test_a_checkpoint_from_before_an_option_keeps_its_behaviour():
    old, new = optim.Adam(parameters(rushlight)), optim.Adam(parameters(rushlight), amsgrad=True)
    train(old, 1)
    saved = old.state_dict()
    del saved["param_groups"][0]["amsgrad"]
    new.load_state_dict(saved)
    assert new.param_groups[0]["amsgrad"] is False


def test_a_later_group_is_checked_against_the_groups_as_they_now_are():
    first, second, _ = parameters(rushlight)
    optimizer = optim.SGD([first])
    optimizer.param_groups[0]["params"][0] = second
    optimizer.add_param_group({"params": first})
    with pytest.raises(ValueError, match="more than one"):
        optimizer.add_param_group({"params": second})

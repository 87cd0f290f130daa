"""Loading state, differentiating steps, and updates at the edges of a dtype's range."""

import copy
from collections import deque

import pytest

import rushlight as torch
from rushlight import nn, optim

DIFFERENTIABLE = {
    "SGD": dict(momentum=0.9, weight_decay=0.1),
    "Adam": dict(amsgrad=True, weight_decay=0.1),
    "AdamW": dict(weight_decay=0.1),
    "NAdam": dict(momentum_decay=0.3),
    "RAdam": dict(eps=0.01),
    "Adamax": dict(eps=0.01),
    "RMSprop": dict(alpha=0.8, momentum=0.5, centered=True),
    "Adagrad": dict(lr_decay=0.1),
    "Adadelta": dict(rho=0.8, eps=0.01),
    "ASGD": dict(lambd=0.1, t0=0),
    "Rprop": {},
}


def stepped(optimizer, *gradients):
    (param,) = optimizer.param_groups[0]["params"]
    for gradient in gradients:
        param.grad = torch.tensor(gradient, dtype=param.dtype).expand_as(param).clone()
        optimizer.step(lambda: 1.0)
    return param.tolist()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("name", [*DIFFERENTIABLE, "Adafactor", "Muon", "LBFGS"])
def test_resumed_runs_equal_the_uninterrupted_one_and_each_other(name, dtype):
    def make(param):
        options = DIFFERENTIABLE.get(name, {"max_iter": 1} if name == "LBFGS" else {})
        return getattr(optim, name)([param], lr=0.1, **options)

    weight = torch.ones(2, 2, dtype=dtype)
    original = make(weight)
    stepped(original, 3.0, 2.0, 1.0)
    twins = [make(weight.clone()) for _ in range(2)]
    for twin in twins:
        twin.load_state_dict(original.state_dict())
    first, *rest = (stepped(each, 0.5, -2.0) for each in (original, *twins))
    assert rest == [first, first]


def test_only_real_state_follows_the_parameter_and_none_is_shared():
    weight = torch.ones(2, dtype=torch.float16)
    optimizer = optim.SGD([weight])
    own = dict(mean=torch.ones(2), order=[torch.tensor([2049, 3])], seen=torch.tensor(True))
    own.update(phase=torch.tensor(1j), recent=deque([1]))
    saved = optimizer.state_dict() | {"state": {0: own, "calls": torch.tensor(5)}}
    optimizer.load_state_dict(saved)
    loaded = optimizer.state[weight]
    dtypes = [x.dtype for x in (loaded["mean"], *loaded["order"], loaded["seen"], loaded["phase"])]
    assert dtypes == [torch.float16, torch.int64, torch.bool, torch.complex64]
    loaded["order"][0] += 1
    loaded["recent"].append(2)
    optimizer.state["calls"] += 1
    assert own["order"][0].tolist() == [2049, 3] and list(own["recent"]) == [1]
    assert saved["state"]["calls"] == 5


@pytest.fixture
def counters_in_float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("counters_in_float64")
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_several_steps_are_differentiable_in_the_start_and_the_options(name):
    options = {"lr": 0.1} | DIFFERENTIABLE[name]
    tuned = [key for key, value in options.items() if type(value) is float]
    has_betas = "betas" in getattr(optim, name)([torch.ones(1)]).defaults

    def train(start, betas, *values):
        param = start.clone()
        given = options | dict(zip(tuned, values, strict=True))
        given |= {"betas": betas.unbind()} if has_betas else {}
        optimizer = getattr(optim, name)([param], **given, differentiable=True)
        for _ in range(7):
            param.grad = param.clone().sin()
            optimizer.step()
        return param

    leaves = [[1.0, -2.0], [0.8, 0.95], *(options[key] for key in tuned)]
    assert torch.autograd.gradcheck(train, [torch.tensor(x, requires_grad=True) for x in leaves])


@pytest.mark.parametrize(("name", "counter"), [("NAdam", "mu_product"), ("ASGD", "eta")])
def test_a_step_is_differentiable_in_its_counters(name, counter):
    def step(value):
        param = torch.ones(2, dtype=torch.float64)
        optimizer = getattr(optim, name)([param], lr=0.1, differentiable=True)
        stepped(optimizer, 1.0)
        optimizer.state[param][counter] = value.clone()
        optimizer.step()
        return param

    value = torch.tensor(0.4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(step, value)
    assert torch.autograd.grad(step(value).sum(), value)[0] != 0


@pytest.mark.parametrize("name", ["Adam", "RMSprop", "Adagrad"])
def test_an_idle_element_has_the_slope_of_a_step_divided_by_eps(name):
    gradient, param = torch.zeros(1, requires_grad=True), torch.ones(1)
    param.grad = gradient * 1
    getattr(optim, name)([param], lr=0.1, eps=0.5, differentiable=True).step()
    assert torch.autograd.grad(param, gradient)[0].item() == pytest.approx(-0.2)


@pytest.mark.parametrize("name", ["Adam", "AdamW", "NAdam", "Adamax", "RMSprop", "Adagrad"])
def test_small_gradients_in_float16_step_as_in_float32(name):
    half, single = (
        stepped(getattr(optim, name)([torch.ones(3, dtype=dtype)], lr=0.01), [0.0, 2**-14, 1.0])
        for dtype in (torch.float16, torch.float32)
    )
    assert half == pytest.approx(single, abs=1e-3)


@pytest.mark.parametrize("lr", [1e-3, torch.tensor(1e-3)], ids=["native", "general"])
def test_centered_rmsprop_survives_a_steady_gradient(lr):
    weight = torch.zeros(64)
    optimizer = optim.RMSprop([weight], lr, alpha=0.5, centered=True)
    stepped(optimizer, *[torch.linspace(0.1, 3, 64).tolist()] * 40)
    assert weight.isfinite().all() and (weight < 0).all()


@pytest.mark.parametrize(("name", "scale"), [("Rprop", 1e-25), ("Adafactor", 1e12)])
def test_an_update_that_ignores_the_scale_of_gradients_does_so_at_extremes(name, scale):
    usual, extreme = (
        stepped(getattr(optim, name)([torch.ones(1, 2)]), [s, 2 * s], [s, -s]) for s in (1, scale)
    )
    assert extreme[0] == pytest.approx(usual[0])


def test_an_averaged_model_copies_integers_and_bools():
    model = nn.Linear(1, 1)
    model.positions, model.mask = (
        nn.Buffer(torch.arange(2**24, 2**24 + 9)),
        nn.Buffer(torch.ones(2) > 0),
    )
    average = optim.swa_utils.get_ema_multi_avg_fn()
    averaged = optim.swa_utils.AveragedModel(model, multi_avg_fn=average, use_buffers=True)
    before = copy.deepcopy(model.positions)
    for _ in range(3):
        averaged.update_parameters(model)
    assert torch.equal(averaged.module.positions, before) and averaged.module.mask.all()

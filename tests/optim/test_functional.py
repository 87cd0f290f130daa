"""The optimizers as functions over lists of state."""

import importlib
import inspect

import pytest
from numpy.testing import assert_allclose

import rushlight

# The value of each option, and the first value of each list of state that is not zeros.
OPTIONS = dict(
    lr=0.05, weight_decay=0.1, maximize=True, beta1=0.6, beta2=0.7, eps=1e-3, amsgrad=True,
    momentum=0.5, dampening=0.0, nesterov=True, alpha=0.8, centered=True, lr_decay=0.1, rho=0.8,
    momentum_decay=0.1, lambd=0.2, t0=2, step_size_min=0.02, step_size_max=0.2, etaminus=0.4,
    etaplus=1.3, decoupled_weight_decay=True,
)  # fmt: skip
SCALARS = {"state_steps": 0.0, "mu_products": 1.0, "mus": 1.0, "etas": 0.05}
NAMES = rushlight.optim._functional.__all__


def function_of(torch, name):
    return getattr(importlib.import_module(f"{torch.__name__}.optim.{name}"), name)


def arguments_for(torch, name, dtype="float64"):
    params = [torch.linspace(-1, 2, n).to(getattr(torch, dtype)) for n in (3, 4)]
    arguments = {}
    for key, parameter in inspect.signature(function_of(torch, name)).parameters.items():
        if key in OPTIONS:
            arguments[key] = OPTIONS[key]
        elif key in SCALARS:
            arguments[key] = [torch.tensor(SCALARS[key]) for _ in params]
        elif parameter.default is parameter.empty:
            arguments[key] = [torch.full_like(p, 0.1 * (key == "step_sizes")) for p in params]
    if name == "sgd":
        arguments["momentum_buffer_list"] = [None, None]
    return arguments | {"params": params}


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_state_match_pytorch(name, dtype):
    def run(torch):
        arguments = arguments_for(torch, name, dtype)
        factor = 3 + 1j if "complex" in dtype else 3
        for step in range(7):
            grads = [(p * factor + step).sin() for p in arguments["params"]]
            arguments["d_p_list" if name == "sgd" else "grads"] = [g.clone() for g in grads]
            function_of(torch, name)(**arguments)
        lists = [value for value in arguments.values() if isinstance(value, list)]
        return [x.numpy() for values in lists for x in values]

    for ours, theirs in zip(run(rushlight), run(pytest.importorskip("torch")), strict=True):
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-12, strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_signatures_match_pytorch(name):
    def described(torch):
        parameters = inspect.signature(function_of(torch, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters]

    assert described(rushlight) == described(pytest.importorskip("torch"))


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"exp_avgs": []}, RuntimeError),
        ({"state_steps": [0, 0]}, RuntimeError),
        ({"capturable": True}, AssertionError),
        ({"found_inf": rushlight.ones(())}, NotImplementedError),
    ],
)
@pytest.mark.parametrize("name", ["adam", "adamw"])
def test_bad_arguments_are_refused_before_anything_changes(name, change, error):
    arguments = arguments_for(rushlight, name) | change
    with pytest.raises(error):
        function_of(rushlight, name)(**arguments)
    assert arguments["params"][0].tolist() == [-1, 0.5, 2]

import math

import pytest
from support.operations.oracle import pytorch

import rushlight


def train(torch, slopes):
    weight = torch.ones(2, requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.5)
    scaler, history = torch.amp.GradScaler("cpu", 2.0**126, growth_interval=2), []
    for index, slope in enumerate(slopes):
        optimizer.zero_grad()
        scaler.scale((weight * slope).sum()).backward()
        if index % 2:
            scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update(1024.0 if index == 9 else None)
        history.append((weight.tolist(), scaler.state_dict()))
        if index == 4:
            scaler = torch.amp.GradScaler("cpu")
            scaler.load_state_dict(history[-1][1])
    return history


def test_steps_are_skipped_and_the_scale_adapts_as_in_pytorch():
    slopes = [0.5, 0.25, 0.5, 0.5, 8.0, math.nan, 1.0, math.inf, 0.5, 0.5, 3.0, 1.0]
    assert train(rushlight, slopes) == train(pytorch(), slopes)


@pytest.mark.parametrize(
    ("steps", "error", "phrase"),
    [
        ("scale unscale unscale", RuntimeError, "already been called"),
        ("scale step unscale", RuntimeError, "after step"),
        ("scale step step", RuntimeError, "already been called"),
        ("scale update", AssertionError, "No inf checks"),
        ("step", AssertionError, "scale"),
        ("scale narrow step", ValueError, "FP16"),
    ],
)
def test_steps_out_of_order_are_refused(steps, error, phrase):
    layer, scaler = rushlight.nn.Linear(1, 1), rushlight.GradScaler("cpu")
    optimizer = rushlight.optim.SGD(layer.parameters())
    actions = {
        "scale": lambda: scaler.scale(layer.weight.sum()).backward(),
        "unscale": lambda: scaler.unscale_(optimizer),
        "step": lambda: scaler.step(optimizer),
        "update": scaler.update,
        "narrow": layer.half,
    }
    *allowed, refused = steps.split()
    for step in allowed:
        actions[step]()
    with pytest.raises(error, match=phrase):
        actions[refused]()


def test_nested_outputs_are_scaled():
    one = rushlight.ones(())
    first, (second,) = rushlight.GradScaler("cpu", 4.0).scale([one, (one.half(),)])
    assert (first.item(), second.item()) == (4, 4)

"""Rollouts and state-space models write to a value after they have scored it."""

import pytest

import rushlight as torch
from rushlight import distributions as dist


@pytest.mark.parametrize(("family", "slope"), [(dist.Normal, 2.0), (dist.Cauchy, 0.8)])
def test_a_path_is_scored_while_it_is_filled(family, slope):
    step = torch.tensor(2.0, requires_grad=True)
    path, score = torch.zeros(4), 0
    for t in range(1, 4):
        path[t] = path[t - 1] + step
        score = score + family(path[t - 1], 1.0).log_prob(path[t])
    score.backward()
    assert step.grad.item() == pytest.approx(-3 * slope)


def test_an_action_is_clamped_after_it_is_scored():
    loc, action = torch.zeros(1, requires_grad=True), torch.tensor([3.0])
    score = dist.Normal(loc, 1.0).log_prob(action)
    action.clamp_(-1, 1)
    score.backward()
    assert loc.grad.item() == 3

"""Models as functions of a tuple of parameters, as `functorch` spells them."""

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.func import _functorch as functorch


def test_per_sample_gradients_of_a_tied_model():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    model[1].weight = nn.init.constant_(model[0].weight, 3)
    function, params = functorch.make_functional(model)
    gradient = functorch.grad(lambda params, x: function(params, x).sum())
    (found,) = functorch.vmap(gradient, (None, 0))(params, torch.tensor([[1.0], [2.0]]))
    assert found.flatten().tolist() == [6, 12]
    assert not functorch.make_functional(model, True)[1][0].requires_grad


def test_buffers_are_copies_that_the_call_updates():
    model = nn.BatchNorm1d(1, momentum=0.5)
    with pytest.raises(RuntimeError, match="with_buffers"):
        functorch.make_functional(model)
    function, params, buffers = functorch.make_functional_with_buffers(model)
    function(params, buffers, torch.tensor([[1.0], [3.0]]))
    assert (buffers[0].item(), model.running_mean.item()) == (1, 0)


def test_an_ensemble_gives_each_models_output():
    torch.manual_seed(0)
    models, x = [nn.Linear(2, 2) for _ in range(3)], torch.ones(2)
    function, params, buffers = functorch.combine_state_for_ensemble(models)
    found = functorch.vmap(function, (0, 0, None))(params, buffers, x)
    torch.testing.assert_close(found, torch.stack([model(x) for model in models]))

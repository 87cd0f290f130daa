"""Activations that are linear in pieces have a second derivative, which is zero."""

import pytest

import rushlight as torch
from rushlight import nn

ACTIVATIONS = [
    nn.ReLU(), nn.ReLU(inplace=True), nn.ReLU6(), nn.Hardtanh(), nn.LeakyReLU(), nn.PReLU(),
    nn.Threshold(0.1, 2.0), nn.Hardshrink(), nn.Softshrink(),
]  # fmt: skip


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=repr)
def test_the_laplacian_of_a_network_is_zero(activation):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(2, 4), activation, nn.Linear(4, 1))
    x = torch.randn(3, 2, requires_grad=True)
    (slopes,) = torch.autograd.grad(network(x).sum(), x, create_graph=True)
    torch.testing.assert_close(slopes, torch.autograd.grad(network(x).sum(), x)[0])
    assert torch.equal(torch.autograd.grad(slopes.sum(), x)[0], torch.zeros(3, 2))

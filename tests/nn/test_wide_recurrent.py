"""Recurrent layers that are wide enough for packed products and for threads."""

import pytest
from support.matrix_checks import assert_close
from support.reduction_checks import assert_same_bits_on_any_threads

import rushlight as torch
from rushlight import nn


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_a_wide_batch_equals_its_sequences_on_any_threads(kind):
    torch.manual_seed(0)
    net = kind(9, 130, bidirectional=True).double()
    x, grad = torch.randn(6, 140, 9).double(), torch.randn(6, 140, 260).double()

    def run(part=slice(None)):
        leaf = x[:, part].requires_grad_()
        output = net(leaf)[0]
        return output.detach(), *torch.autograd.grad(output, leaf, grad[:, part])

    assert_same_bits_on_any_threads(run)
    for index in (0, 71, 139):
        for whole, alone in zip(run(), run(slice(index, index + 1)), strict=True):
            assert_close(whole[:, index], alone[:, 0].numpy())

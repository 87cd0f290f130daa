"""Switches and helpers that PyTorch also offers outside their own modules."""

import pytest

import rushlight as rl
from rushlight import autograd


class Answering:
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return func, args


def test_the_override_protocol_is_in_autograd():
    value = Answering()
    assert autograd.is_tensor_like(value)
    assert not autograd.is_tensor_like(1)
    assert autograd.has_torch_function([value])
    assert autograd.handle_torch_function(len, [value], 1) == (len, (1,))


@pytest.mark.parametrize("context", [rl.DisableTorchFunction, rl.DisableTorchFunctionSubclass])
def test_overrides_can_be_disabled(context):
    with context():
        assert not autograd.has_torch_function([Answering()])
    assert autograd.has_torch_function([Answering()])


def test_multithreading_is_set_by_a_call_a_context_or_a_decorator():
    enabled = autograd.is_multithreading_enabled
    with autograd.set_multithreading_enabled(False):
        assert not enabled()
        autograd.set_multithreading_enabled(True)
        assert enabled()
    decorated = autograd.set_multithreading_enabled(False)(enabled)
    assert (enabled(), decorated(), enabled()) == (True, False, True)


def test_the_loss_scaler_is_at_the_top_level():
    assert rl.GradScaler is rl.amp.grad_scaler.GradScaler
    assert rl.GradScaler(enabled=False).scale(loss := rl.ones(1)) is loss

import copy
from collections import OrderedDict

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn.modules import module as global_hooks


class Product(nn.Module):
    def forward(self, x, factor=2.0):
        return x * factor


def test_forward_hooks_run_in_order_and_can_be_removed():
    module = Product()
    assert module(1) == 2
    handles = [
        module.register_forward_pre_hook(lambda _, args: args[0] + 1),
        module.register_forward_pre_hook(lambda _, a, k: (a, {"factor": 3}), with_kwargs=True),
        module.register_forward_hook(lambda _, args, out: out + 1),
        module.register_forward_hook(lambda _, args, out: out * 10, prepend=True),
        global_hooks.register_module_forward_hook(lambda _, args, out: -out),
    ]
    try:
        assert module(1) == -59
    finally:
        for handle in handles:
            handle.remove()
    assert module(1) == 2 and not module._forward_pre_hooks_with_kwargs


def test_hooks_written_straight_into_the_dicts_run():
    module = Product()
    assert module(1) == 2
    module._forward_hooks[-1] = lambda *_: 5
    assert module(1) == copy.deepcopy(module)(1) == 5
    module._forward_hooks = OrderedDict({-1: lambda *_: 6})
    assert nn.Sequential(module)(1) == 6


def test_always_call_runs_when_forward_raises():
    module, seen = Product(), []
    module.register_forward_hook(lambda *_: seen.append("usual"))
    module.register_forward_hook(lambda *_: seen.append("always"), always_call=True)
    with pytest.raises(TypeError):
        module(None)
    assert seen == ["always"]


def test_full_backward_hooks_see_and_replace_gradients():
    module, seen = Product(), []

    def after(_, grad_input, grad_output):
        seen.append((grad_input[0].item(), grad_input[1], grad_output[0].item()))
        return grad_input[0] + 1, None

    module.register_full_backward_pre_hook(lambda _, grads: (grads[0] * 10,))
    module.register_full_backward_hook(after)
    x = torch.ones(1, requires_grad=True)
    module(x, 3.0).backward()
    assert seen == [(30, None, 10)] and x.grad.item() == 31
    with pytest.raises(RuntimeError):
        module.register_backward_hook(after)


@pytest.mark.parametrize("register", ["register_full_backward_hook", "register_backward_hook"])
def test_backward_hooks_run_when_only_parameters_need_gradients(register):
    layer, seen = nn.Linear(1, 1), []
    getattr(layer, register)(lambda _, inputs, outputs: seen.append(outputs[0].item()))
    (layer(torch.ones(1)) * 4).backward()
    assert seen == [4]


def test_state_dict_hooks_rename_keys_in_a_copy_too():
    layer = nn.Linear(1, 1, bias=False)
    layer.register_state_dict_post_hook(lambda _, s, *rest: s.update(w=s.pop("weight")))
    layer.register_load_state_dict_pre_hook(lambda _, s, *rest: s.update(weight=s.pop("w") * 0))
    twin, state = copy.deepcopy(layer), layer.state_dict()
    twin.load_state_dict(state)
    assert list(state) == ["w"] and twin.weight.item() == 0 != layer.weight.item()
    twin.register_load_state_dict_post_hook(lambda _, keys: keys.unexpected_keys.clear())
    assert twin.load_state_dict({**state, "other": 1}) == ([], [])


def test_registration_hooks_replace_members():
    with global_hooks.register_module_buffer_registration_hook(lambda _, name, x: x + 1):
        module = nn.Module()
        module.register_buffer("count", torch.zeros(1))
    assert module.count.item() == 1

"""Python that changes a module or an optimizer while C++ is working on it."""

import gc
import sys
import threading

import pytest
from support.isolation import isolated

import rushlight as torch
from rushlight import nn, optim

NATIVE = [
    lambda params: optim.SGD(params, lr=0.1, momentum=0.5),
    lambda params: optim.Adam(params, amsgrad=True),
    lambda params: optim.RMSprop(params, momentum=0.5, centered=True),
]


class Lookalike:
    """A key that calls `action` whenever a dict looks past it for `name`."""

    def __init__(self, name, action):
        self.name, self.action = name, action

    def __hash__(self):
        return hash(self.name)

    def __eq__(self, other):
        self.action()
        return False


def plant(dictionary, name, action):
    """Put a `Lookalike` in the way of `name`, and arm it."""
    key, entries = Lookalike(name, lambda: None), dict(dictionary)
    dictionary.clear()
    dictionary[key] = None
    dictionary.update(entries)
    key.action = action


def stepped(make, size=8, kind=nn.Parameter):
    params = [kind(torch.ones(size)) for _ in range(3)]
    for param in params:
        param.grad = torch.ones(size)
    optimizer = make(params)
    optimizer.step()
    return params, optimizer


@isolated
def test_a_key_may_replace_the_hooks_that_a_call_has_found():
    module, calls = nn.Identity(), []

    def replace():
        vars(module)["_forward_hooks"] = {0: lambda *_: calls.append(1)}

    plant(vars(module), "forward", replace)
    assert [module(i) for i in range(4)] == [0, 1, 2, 3]
    assert len(calls) >= 3


@isolated
def test_a_forward_may_destroy_its_module_and_its_chain():
    class Vanishing(nn.Module):
        def forward(self, x):
            del type(self).forward
            vars(self).clear()
            chain._modules.clear()
            gc.collect()
            return x

    chain = nn.Sequential(Vanishing(), nn.Identity())
    with pytest.raises(RuntimeError, match="changed size"):
        chain(1)


@isolated
def test_a_tree_may_be_emptied_while_it_is_walked():
    for name, walk in (
        ("named_modules", lambda m: list(m.parameters())),
        ("train", nn.Module.eval),
    ):
        tree = nn.Sequential(nn.Sequential(*(nn.Linear(1, 1) for _ in range(40))))
        inner = tree[0]._modules
        plant(vars(inner["3"]), name, lambda a=tree._modules, b=inner: (a.clear(), b.clear()))
        walk(tree)
        assert not inner and not tree._modules


@isolated
def test_a_cycle_or_a_tower_of_modules_cannot_overflow_the_stack():
    loop = nn.Sequential()
    loop.append(loop)
    assert not list(loop.parameters())
    tower = [nn.Linear(1, 1)]
    for _ in range(2000):
        tower.append(nn.Sequential(tower[-1]))
    for action in (loop.eval, lambda: list(tower[-1].parameters())):
        with pytest.raises(RecursionError):
            action()
    sys.setrecursionlimit(10**7)
    with pytest.raises(RecursionError):
        loop.eval()


@isolated
def test_a_gradients_finaliser_may_empty_what_is_being_cleared():
    class Last(torch.Tensor):
        def __del__(self):
            optimizer.param_groups[0]["params"].clear()
            model._modules.clear()

    for owner in ("model", "optimizer"):
        model = nn.Sequential(*(nn.Linear(1, 1) for _ in range(20)))
        optimizer = optim.SGD(model.parameters())
        model[0].bias.grad = torch.ones(1).as_subclass(Last)
        (model if owner == "model" else optimizer).zero_grad()
        assert not model._modules


@isolated
def test_hashing_a_parameter_may_change_anything_that_a_step_uses():
    class Meddling(nn.Parameter):
        action = None

        def __hash__(self):
            action, Meddling.action = Meddling.action, None
            if action:
                action(self)
            return id(self)

    def shrink_state(param):
        for value in optimizer.state[param].values():
            value.data = torch.ones(2)

    harmless = [
        lambda param: setattr(param, "grad", None),
        lambda param: optimizer.state.clear(),
        lambda param: optimizer.param_groups[0]["params"].clear(),
    ]
    refused = [
        lambda param: setattr(param, "data", torch.ones(100_000)),
        lambda param: setattr(param.grad, "data", torch.ones(2)),
        shrink_state,
    ]
    for make in NATIVE:
        for action in harmless + refused:
            params, optimizer = stepped(make, 1000, Meddling)
            Meddling.action = action
            if action in harmless:
                optimizer.step()
                assert all(param.isfinite().all() for param in params)
            else:
                with pytest.raises(RuntimeError):
                    optimizer.step()


@isolated
def test_an_options_key_may_replace_the_options_already_read():
    params, optimizer = stepped(optim.Adam)
    twins, twin = stepped(optim.Adam)
    group = optimizer.param_groups[0]
    plant(group, "eps", lambda: group.update(betas=[float("0.9"), float("0.999")]))
    optimizer.step()
    twin.step()
    assert params[0].equal(twins[0])


def test_an_error_in_a_look_up_stops_the_step():
    params, optimizer = stepped(NATIVE[0])
    before, errors = params[0].clone(), [KeyboardInterrupt]

    def interrupt_once():
        if errors:
            raise errors.pop()

    plant(optimizer.param_groups[0], "nesterov", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        optimizer.step()
    assert params[0].equal(before)


@pytest.mark.parametrize("make", NATIVE)
def test_loaded_state_is_cast_or_refused(make):
    def with_state(change):
        params, optimizer = stepped(make)
        saved = optimizer.state_dict()
        for state in saved["state"].values():
            state.update({name: change(x) for name, x in state.items() if name != "step"})
        optimizer.load_state_dict(saved)
        optimizer.step()
        return params[0]

    expected = with_state(torch.clone)
    for change in (torch.Tensor.double, lambda x: x.repeat_interleave(2)[::2]):
        assert with_state(change).allclose(expected)
    assert with_state(lambda x: x[0].expand(8)).equal(with_state(lambda x: x[0].repeat(8)))
    for change in (lambda x: x[:3], lambda x: x[:0], lambda x: x.repeat(2, 1)):
        with pytest.raises(RuntimeError):
            with_state(change)


@isolated
def test_threads_may_step_one_optimizer_while_its_tensors_are_replaced():
    sys.setswitchinterval(1e-5)
    size = 140_000  # enough for the kernel to release the GIL
    params, optimizer = stepped(NATIVE[1], size)
    threads = [threading.Thread(target=lambda: [optimizer.step() for _ in range(15)]) for _ in "ab"]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        for param in params:
            param.data, param.grad = torch.ones(size), torch.ones(size)
            optimizer.state[param]["exp_avg"] = torch.zeros(size)
            optimizer.state[param]["exp_avg_sq"].data = torch.ones(size)
    assert [optimizer.state[param]["step"].item() for param in params] == [31] * 3


def test_calls_and_steps_that_fail_leak_nothing():
    class Refusing(nn.Identity):
        def train(self, mode=True):
            raise ValueError

        def forward(self, input, extra=None):
            raise ValueError

    x, model = torch.ones(1), nn.Sequential(nn.Linear(1, 1), Refusing())
    params, optimizer = stepped(NATIVE[1])
    optimizer.state[params[1]]["exp_avg"] = torch.ones(2)
    failing = [
        lambda: model(x),
        lambda: model[1](x, extra=x),
        model.eval,
        optimizer.step,
        lambda: torch._C._clear_gradients([x, 1]),
    ]
    watched = [x, model, *model, model._modules, Refusing.forward, *params, optimizer.state]
    watched += [model._forward_hooks, *optimizer.state[params[0]].values()]

    def counts_after(rounds):
        failures = 0
        for action in failing * rounds:
            try:
                action()
            except (ValueError, RuntimeError, AttributeError):
                failures += 1
        assert failures == rounds * len(failing)
        gc.collect()
        return list(map(sys.getrefcount, watched)), sys.getallocatedblocks()

    (counts, blocks), (later_counts, later_blocks) = counts_after(50), counts_after(1000)
    assert later_counts == counts and later_blocks - blocks < 200

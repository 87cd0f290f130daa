"""Replays follow changes to globals, attributes, containers, modules and optimizers."""

import contextvars
import dataclasses
import math
import os
from types import SimpleNamespace
from unittest import mock

import pytest
from support.hazards import calls, data, network, training_step, twins

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import nn, optim

pytestmark = pytest.mark.filterwarnings("ignore")


@twins
def test_global_is_rebound(compile):
    global SCALE
    f = compile(lambda x: x * SCALE)
    for value in (2.0, 3.0, data(3), data(3), 2.0):
        SCALE = value
        yield from calls(f)


@twins
def test_closure_cell_is_rebound(compile):
    shift, activation = 1.0, torch.sin
    f = compile(lambda x: activation(x + shift))
    yield from calls(f)
    shift = 2.0
    yield from calls(f)
    activation = torch.cos
    yield from calls(f)


@twins
def test_closures_that_share_their_code(compile):
    def make(operation, amount):
        return compile(lambda x: operation(x, amount))

    made = [make(torch.Tensor.add, 2), make(torch.Tensor.mul, 2), make(torch.Tensor.mul, 3)]
    for f in made * 2:
        yield from calls(f)


@twins
def test_nested_attribute_changes(compile):
    config = SimpleNamespace(solver=SimpleNamespace(dt=0.1))
    f = compile(lambda x: x + config.solver.dt * x.sin() * getattr(config, "gain", 1))
    yield from calls(f)
    config.solver.dt = 0.2
    yield from calls(f)
    config.solver = SimpleNamespace(dt=0.3)
    yield from calls(f)
    config.gain = 2
    yield from calls(f)


@twins
def test_dict_and_list_contents_change(compile):
    options, terms = {"gain": 2.0}, [data(3)]
    by_key = compile(lambda x: x * options["gain"] + options.get("shift", 0))
    by_loop = compile(lambda x: torch.stack([x * term for term in terms]))
    for change in (
        lambda: None,
        lambda: (options.update(gain=3.0), terms.append(data(3))),
        lambda: (options.update(shift=1.0), terms.reverse()),
    ):
        change()
        yield from zip(calls(by_key), calls(by_loop), strict=True)


@twins
def test_containers_are_read_by_builtins(compile):
    numbers, table, parts = [1.0, 2.0], {"a": 1.0, "b": 2.0}, [data(3), data(3)]
    for f, change in [
        (lambda x: x * sum(numbers), lambda: numbers.__setitem__(0, 5.0)),
        (lambda x: x[:, :2] * torch.tensor(numbers), numbers.reverse),
        (lambda x: x * next(iter(table.values())), lambda: table.update(a=table.pop("a"))),
        (lambda x: x * len(f"{table}"), lambda: table.update(b=2.125)),
        (lambda x: x.sum() * torch.cat(parts), parts.reverse),
    ]:
        f = compile(f)
        yield from calls(f)
        change()
        yield from calls(f)


@twins
def test_default_arguments_change(compile):
    def scale(x, gain=2.0, shifts=[0.0]):  # noqa: B006
        return x * gain + shifts[0]

    f = compile(scale)
    yield from calls(f)
    scale.__defaults__[1][0] = 1.0
    yield from calls(f)
    scale.__defaults__ = (3.0, scale.__defaults__[1])
    yield from calls(f)


@twins
def test_argument_object_is_mutated_between_calls(compile):
    @dataclasses.dataclass(eq=False)
    class Settings:
        steps: int

    f, settings = compile(lambda x, s: sum(x**k for k in range(s.steps))), Settings(2)
    for settings.steps in (2, 3, 2):
        yield from calls(f, settings)


@twins
def test_environment_and_context_variables_change(compile):
    gain = contextvars.ContextVar("gain")
    from_context = compile(lambda x: x * gain.get())
    from_environment = compile(lambda x: x * int(os.environ["TEST_COMPILE_GAIN"]))
    for value in (2, 3):
        gain.set(value)
        with mock.patch.dict(os.environ, TEST_COMPILE_GAIN=str(value)):
            yield from zip(calls(from_context), calls(from_environment), strict=True)


# Modules


@twins
def test_train_and_eval(compile):
    model = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(0.5))
    f = compile(model)
    for training in (True, False, True):
        model.train(training)
        yield from calls(f)
        yield dict(model.named_buffers())


@twins
def test_parameter_its_data_or_a_layer_is_replaced(compile):
    model = network()
    f = compile(model)
    yield from calls(f)
    model[0].weight = nn.Parameter(data(3, 3))
    yield from calls(f)
    model[2].weight.data = data(3, 3)
    yield from calls(f)
    model[1] = nn.Softplus()
    yield from calls(f)
    model.append(nn.Sigmoid())
    yield from calls(f)


@twins
def test_captured_tensor_is_written_without_a_new_version(compile):
    weight = data(3, 3)
    f = compile(lambda x: x @ (weight @ weight.T).softmax(0))
    yield from calls(f)
    weight.data.mul_(2)
    yield from calls(f)
    weight.numpy()[0] = 0
    yield from calls(f)


@twins
def test_layer_is_frozen_and_thawed(compile):
    model = network()
    f = compile(model)
    for trainable in (False, True, False):
        model[0].requires_grad_(trainable)
        for y in calls(f):
            model.zero_grad()
            y.sum().backward()
            yield [p.grad for p in model.parameters()]


@twins
def test_forward_hook_is_added_and_removed(compile):
    model = network()
    f = compile(model)
    yield from calls(f)
    with model[0].register_forward_hook(lambda module, args, out: out * 2):
        yield from calls(f)
    yield from calls(f)


@twins
def test_methods_are_patched_on_an_instance_and_a_class(compile):
    model = network()
    f = compile(model)
    yield from calls(f)
    with mock.patch.object(model[0], "forward", torch.sin):
        yield from calls(f)
    yield from calls(f)
    with mock.patch.object(nn.Tanh, "forward", lambda self, x: x.cos()):
        yield from calls(f)


@twins
def test_library_functions_are_patched(compile):
    f = compile(lambda x: F.softplus(torch.sin(x)) * math.sqrt(2))
    for patch in [(F, "softplus", torch.exp), (torch, "sin", torch.cos), (math, "sqrt", float)]:
        yield from calls(f)
        with mock.patch.object(*patch):
            yield from calls(f)


@twins
def test_module_keeps_its_state_in_an_attribute(compile):
    class Smoother(nn.Module):
        def forward(self, x):
            self.state = 0.5 * self.state + x
            return self.state

    model = Smoother()
    f = compile(model)
    for _ in range(2):
        model.state = torch.zeros(4, 3)
        yield from ((y, y is model.state) for y in calls(f))


# Optimizers


@twins
def test_scheduler_changes_the_learning_rate(compile):
    model = network()
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    scheduler = optim.lr_scheduler.StepLR(optimizer, 14, gamma=0.1)
    step = compile(training_step(model, optimizer))
    for _ in range(45):
        yield step(data()), model.state_dict()
        scheduler.step()


@twins
def test_adam_counts_its_steps(compile):
    model = network()
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    yield from calls(compile(training_step(model, optimizer)))
    yield model.state_dict(), optimizer.state_dict()

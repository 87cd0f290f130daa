"""Replays follow Python's protocols, and the rarer ways in which state changes."""

import collections
import copy
import enum
import functools
import itertools
import math
import warnings
import weakref

import numpy as np
import pytest
from support.hazards import CALLS, calls, data, network, raised, training_step, twins

import rushlight as torch
from rushlight import nn, optim

pytestmark = pytest.mark.filterwarnings("ignore")


@twins
def test_a_property_a_slot_and_a_class_attribute_change(compile):
    class Base:
        shift = 1.0

    class Settings(Base):
        __slots__ = ("gain",)
        double = property(lambda self: 2 * self.gain)

    settings = Settings()
    settings.gain = 1.0
    f = compile(lambda x: x * settings.double + settings.shift)
    for owner, name, value in [
        (settings, "gain", 1.0),
        (settings, "gain", 2.0),
        (Base, "shift", 3.0),
        (settings, "shift", 4.0),
    ]:
        setattr(owner, name, value)
        yield from calls(f)


@twins
def test_an_object_changes_its_class_or_a_function_its_code(compile):
    class First:
        def __call__(self, x):
            return x + 1

    class Second:
        def __call__(self, x):
            return x * 3

    def helper(x):
        return x.sin()

    held = First()
    f = compile(lambda x: helper(held(x)))
    yield from calls(f)
    held.__class__ = Second
    yield from calls(f)
    helper.__code__ = (lambda x: x.cos()).__code__
    yield from calls(f)


@twins
def test_operators_and_protocols_read_an_objects_state(compile):
    class Box:
        value = 1
        __len__ = __index__ = __hash__ = lambda self: self.value
        __float__ = lambda self: float(self.value)  # noqa: E731
        __bool__ = lambda self: self.value > 1  # noqa: E731
        __iter__ = lambda self: iter(range(self.value))  # noqa: E731

    box = Box()
    for function in (
        lambda x: x[: len(box)],
        lambda x: x[:box],
        lambda x: x + math.exp(box),
        lambda x: x + 1 if box else x - 1,
        lambda x: x + sum(box),
        lambda x: x.narrow(0, 0, box),
        lambda x: x + torch.ones(box).sum(),
    ):
        f = compile(function)
        for box.value in (1, 2):
            yield from calls(f)


@twins
def test_queues_iterators_and_default_dicts_advance(compile):
    queue, counter, seen = (
        collections.deque(maxlen=3),
        itertools.count(),
        collections.defaultdict(int),
    )

    def counted(x):
        seen["calls"] += 1
        return x * seen["calls"]

    stream = (k * k for k in range(99))
    for function in (
        lambda x: queue.append(x) or sum(queue),
        lambda x: x * next(counter),
        counted,
        lambda x: x + next(stream),
    ):
        yield from calls(compile(function))


@twins
def test_a_partial_a_bound_method_and_a_weak_reference_change(compile):
    table = {"gain": 2.0}
    scale, get = functools.partial(torch.mul, other=2.0), table.get
    weight = data(3)
    reference = weakref.ref(weight)
    functions = [
        compile(f)
        for f in (
            lambda x: scale(x),
            lambda x: x * get("gain"),
            lambda x: x if reference() is None else x + 1,
        )
    ]
    for _ in range(2):
        for f in functions:
            yield from calls(f)
        scale.keywords["other"] = table["gain"] = 3.0
        weight = None


@twins
def test_a_gradient_is_read_replaced_and_clipped(compile):
    model = network()

    @compile
    def step(x):
        model(x).square().sum().backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        with torch.no_grad():
            for p in model.parameters():
                p -= 0.1 * p.grad
        return norm

    for reset in (model.zero_grad, lambda: model.zero_grad(False), lambda: None):
        for _ in CALLS:
            reset()
            yield step(data()), [p.grad for p in model.parameters()]


@twins
def test_an_optimizer_loads_state_gains_a_group_and_a_hook(compile):
    model, seen = network(), []
    optimizer = optim.AdamW(model[0].parameters(), lr=0.01)
    step = compile(training_step(model, optimizer))
    yield from calls(step)
    saved = copy.deepcopy(optimizer.state_dict())
    yield from calls(step)
    optimizer.load_state_dict(saved)
    yield from calls(step)
    optimizer.add_param_group({"params": list(model[2].parameters())})
    yield from calls(step)
    optimizer.register_step_post_hook(lambda *args: seen.append(1))
    yield from calls(step)
    yield seen, model.state_dict()


@twins
def test_other_optimizers_and_a_scheduler_inside(compile):
    class Signed(optim.Optimizer):
        @torch.no_grad()
        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    total = self.state[p].setdefault("total", torch.zeros_like(p))
                    p.sub_(total.add_(p.grad).sign(), alpha=group["lr"])

    for make in (
        lambda p: Signed(p, {"lr": 0.01}),
        optim.RMSprop,
        optim.NAdam,
        optim.Adagrad,
        optim.ASGD,
        optim.Rprop,
    ):
        model = network()
        optimizer = make(model.parameters())
        scheduler, train = optim.lr_scheduler.StepLR(optimizer, 5), training_step(model, optimizer)
        yield from calls(compile(train))
        yield from calls(compile(lambda x, f, s: (f(x), s.step())), train, scheduler)
        yield model.state_dict()


@twins
def test_a_global_hook_and_a_parametrization_arrive_late(compile):
    model = network()
    f = compile(model)
    yield from calls(f)
    with nn.modules.module.register_module_forward_hook(
        lambda m, args, out: out + isinstance(m, nn.Tanh)
    ):
        yield from calls(f)
    nn.utils.parametrizations.spectral_norm(model[0])
    yield from calls(f)
    model.double()
    yield raised(f, data())
    yield from (f(data().double()) for _ in CALLS)


@twins
def test_validation_is_turned_off_and_on(compile):
    f = compile(lambda x: torch.distributions.Gamma(x, x).log_prob(x))
    try:
        torch.distributions.Distribution.set_default_validate_args(False)
        yield from calls(f)
    finally:
        torch.distributions.Distribution.set_default_validate_args(True)
    yield raised(f, -data())


@twins
def test_autocast_inside_and_outside(compile):
    model = network()
    f, inside = compile(model), compile(torch.autocast("cpu")(lambda x: model(x)))
    yield from calls(f)
    with torch.autocast("cpu"):
        yield from calls(f)
    for _ in CALLS:
        model[0].weight.data.mul_(1.1)
        yield inside(data())


@twins
def test_an_error_is_caught_inside(compile):
    @compile
    def f(x):
        try:
            return torch.linalg.cholesky(x[:3] @ x[:3].T * x[3, 0])
        except RuntimeError:
            return x

    for sign in [1] * 8 + [-1] * 8 + [1]:
        yield f(data() * sign)


@twins
def test_an_operation_warns_on_every_call(compile):
    for function in (
        lambda x: x[(x > 0).byte()],
        lambda x: torch.add(x, 1, out=torch.empty(2)),
        lambda x: x[:1].var(0),
        lambda x: (x * 1j).float(),
    ):
        f = compile(function)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield from calls(f)
        yield len(caught)


@twins
def test_views_of_one_tensor_come_to_overlap(compile):
    f = compile(lambda a, b: (a.mul_(2), b + a))
    for start in (4, 1, 0):
        for _ in CALLS:
            whole = data(8, 3)
            yield f(whole[:4], whole[start : start + 4]), whole


@twins
def test_a_tensors_graph_and_attributes_are_read(compile):
    for function in (
        lambda x: x * (x.grad_fn is None),
        lambda x: x * len(x.grad_fn.name()),
        lambda x: x * getattr(x, "gain", 1),
        lambda x: x + x._is_view(),
        lambda x: x + x.is_shared(),
    ):
        f = compile(function)
        for make in (torch.sin, torch.square, lambda x: x[:]):
            for gain in CALLS:
                x = make(data().requires_grad_())
                if gain > 8:
                    x.gain = 2
                yield f(x)


@twins
def test_a_returned_distribution_and_named_tuple_are_new(compile):
    Pair = collections.namedtuple("Pair", "policy value")
    model = network()
    f = compile(lambda x: Pair(torch.distributions.Categorical(logits=model(x)), x.max(0)))
    for policy, value in calls(f):
        yield policy.sample(), policy.entropy(), value.indices


@twins
def test_arguments_that_differ_only_in_identity(compile):
    class Key:
        pass

    first, second = Key(), Key()
    table, name = {first: 2.0}, repr(second)
    for function in (
        lambda x, key: x * table.get(key, 5.0),
        lambda x, key: x * (key is first),
        lambda x, key: x * (repr(key) == name),
        lambda x, key: x * (f"{key}" == name),
        lambda x, key: x * ("%s" % key == name),  # noqa: UP031
    ):
        f = compile(function)
        for key in (second, first, Key(), second):
            yield from calls(f, key)


@twins
def test_numpy_scalars_and_enums_as_arguments(compile):
    Mode = enum.IntEnum("Mode", "A B")
    f = compile(lambda x, k: x * k)
    for k in (
        np.float32(2),
        np.float32(3),
        np.int64(3),
        Mode.A,
        Mode.B,
        np.float64(0.0),
        np.float64(-0.0),
    ):
        yield from (1 / y for y in calls(f, k))


@twins
def test_deterministic_mode_fills_empty(compile):
    f = compile(lambda x: x + torch.empty(3).isnan() * torch.are_deterministic_algorithms_enabled())
    yield from calls(f)
    torch.use_deterministic_algorithms(True)
    try:
        yield from calls(f)
    finally:
        torch.use_deterministic_algorithms(False)


@twins
def test_batch_norm_with_a_cumulative_average(compile):
    model = nn.BatchNorm1d(3, momentum=None)
    yield from calls(compile(model))
    yield model.state_dict()


@twins
def test_a_buffer_is_rebound_and_a_layer_is_lazy(compile):
    class Averaging(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.zeros(2))
            self.layer = nn.LazyLinear(2)

        def forward(self, x):
            self.mean = 0.9 * self.mean + self.layer(x).detach().mean(0)
            return self.mean

    model = Averaging()
    yield from calls(compile(model))
    yield model.state_dict()

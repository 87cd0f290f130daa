"""Replays follow the forms of their arguments, the modes, and aliasing."""

import gc
import itertools
import math
import weakref

import pytest
from support.hazards import CALLS, calls, data, network, raised, twins

import rushlight as torch
import rushlight.nn.functional as F

pytestmark = pytest.mark.filterwarnings("ignore")

# Arguments and modes


@twins
def test_shape_changes(compile):
    f = compile(lambda x, y: (x * y + 1).squeeze().sum(-1) / len(x))
    for left, right in [((4, 3), (4, 3)), ((4, 3), (3,)), ((3, 4), (3, 1)), ((1, 3), (1, 3))]:
        yield from (f(data(*left), data(*right)) for _ in CALLS)
    yield f(data(0, 3), data(3)), f(data(90, 200), data(200)), raised(f, data(), data(5))[0]


@twins
def test_dtype_changes(compile):
    f = compile(lambda x: (x * 3 + 1, x / 2, x.float() is x))
    for dtype in (torch.float32, torch.int32, torch.float64, torch.bool, torch.complex64):
        yield from (f(data().to(dtype)) for _ in CALLS)


@twins
def test_strides_decide_between_a_view_and_a_copy(compile):
    @compile
    def f(x):
        x.reshape(-1).add_(1)
        return x * 2, x.contiguous() is x

    for make in (data, lambda: data(3, 4).T, lambda: data(4, 6)[:, ::2]):
        yield from ((f(x), x) for x in (make() for _ in CALLS))


@twins
def test_requires_grad_and_grad_mode_change(compile):
    f = compile(lambda x: x.sin() * (2 if x.requires_grad else 3) + torch.is_grad_enabled())
    for needs, enabled in itertools.product((False, True), repeat=2):
        with torch.set_grad_enabled(enabled):
            yield from (f(data().requires_grad_(needs)) for _ in CALLS)


@twins
def test_inference_mode_and_default_dtype_change(compile):
    model = network()
    f, makes = compile(model), compile(lambda n: n / 2 + torch.ones(3))
    for mode in (torch.no_grad, torch.inference_mode, torch.enable_grad):
        with mode():
            yield from calls(f)
    try:
        for dtype in (torch.float32, torch.float64):
            torch.set_default_dtype(dtype)
            yield from (makes(torch.arange(3) + i) for i in CALLS)
    finally:
        torch.set_default_dtype(torch.float32)


@twins
def test_one_and_one_point_zero_and_true_differ(compile):
    f = compile(lambda x, k: (x > 1) * k)
    for k in (1, 1.0, True, 1 + 0j):
        yield from calls(f, k)


@twins
def test_negative_zero_nan_and_infinity_as_arguments(compile):
    f = compile(lambda x, k: (1 / (x * k), x + k))
    for k in (0.0, -0.0, math.nan, math.inf, 0.0):
        yield from calls(f, k)


@twins
def test_number_changes_on_every_call_and_also_steers_python(compile):
    f = compile(lambda x, t: x[: 1 + t // 20] * t + math.sin(t) if t < 30 else x - t)
    yield from (f(data(), t) for t in range(40))


@twins
def test_subclass_and_function_mode_arrive_late(compile):
    class Swapped(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            func = torch.cos if func is torch.sin else func
            return super().__torch_function__(func, types, args, kwargs)

    class Swapping(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return (torch.exp if func is torch.sin else func)(*args, **(kwargs or {}))

    f = compile(lambda x: torch.sin(x) * 2)
    yield from calls(f)
    yield f(data().as_subclass(Swapped))
    with Swapping():
        y = f(data())
    yield y


# Aliasing


@twins
def test_arguments_start_or_stop_being_one_tensor(compile):
    for order in ([False, True], [True, False]):
        f = compile(lambda a, b: a.add_(1) * b)
        for same, _ in itertools.product(order, CALLS):
            a = data()
            yield f(a, a if same else data()), a


@twins
def test_argument_is_a_captured_tensor_during_warm_up(compile):
    origin = data()
    f = compile(lambda x: x * 2 - origin)
    yield from (f(origin) for _ in CALLS)
    yield from calls(f)


@twins
def test_outputs_alias_inputs_exactly_where_they_did(compile):
    f = compile(lambda x: (x, x.T, x.detach(), F.dropout(x, training=False), x * 1, x.clone()))
    for _ in CALLS:
        x = data()
        outputs = f(x)
        x.add_(1)
        yield outputs, [y is x for y in outputs]


@twins
def test_earlier_outputs_survive_and_can_be_fed_back(compile):
    f, older, newer = compile(lambda a, b: (a.cos() + b).sin()), data(), data()
    for _ in CALLS:
        older, newer = newer, f(newer, older)
        yield newer


@twins
def test_constants_and_containers_are_new_on_every_call(compile):
    @compile
    def f(x):
        total = torch.zeros(3)
        total += x[0]
        return {"total": total, "constant": torch.tensor([1.0, 2.0]), "notes": []}

    for result in calls(f):
        yield result
        result["constant"].mul_(2)
        result["notes"].append(1)


@twins
def test_arguments_are_reshaped_in_place_or_used_as_out(compile):
    @compile
    def f(x, out):
        torch.mul(x.t_().unsqueeze_(0), 2, out=out)
        x.data = x + 1
        x.label = "seen"

    for _ in CALLS:
        x, out = data(), torch.empty(0)
        yield f(x, out), x, out, vars(x).get("label")


@twins
def test_arguments_and_results_are_not_kept_alive(compile):
    f, references = compile(lambda x: x.sin() * 2), []
    for _ in CALLS:
        x = data()
        references += weakref.ref(x), weakref.ref(f(x))
    del x
    gc.collect()
    yield [reference() is None for reference in references]

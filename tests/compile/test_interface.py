"""What `compile` gives, how it explains itself, and what it keeps."""

import copy
import functools
import gc
import io
import os
import pickle
import subprocess
import sys
import threading
import warnings
import weakref

import pytest
from support.bits import facts, twins
from support.hazards import network, training_step

import rushlight as torch
from rushlight import nn, optim
from rushlight.compiler import explain, set_stance


def warmed(function, *args, calls=6):
    for _ in range(calls):
        function(*(args or [torch.rand(4, 3)]))
    return function


def doubled(x):
    """Twice."""
    return x * 2


def test_a_compiled_function_looks_like_its_own_and_binds_as_a_method():
    compiled = torch.compile(doubled)
    assert (compiled.__name__, compiled.__doc__, compiled.__wrapped__) == (
        "doubled",
        "Twice.",
        doubled,
    )
    assert pickle.loads(pickle.dumps(compiled))(torch.ones(1)).item() == 2

    class Scaler:
        gain = 3

        @torch.compile(mode="reduce-overhead")
        def scale(self, x):
            return x * self.gain

    assert warmed(Scaler().scale)(torch.ones(1)).item() == 3
    assert explain(Scaler.scale).replays == 4


def test_the_explanation_names_the_line_and_the_reason(capsys):
    def noisy(x):
        print("called")
        return x + 1

    found = explain(warmed(torch.compile(noisy)))
    assert (found.replays, found.eager_calls, found.reason) == (0, 6, "it calls print")
    assert (found.filename, found.line) == (__file__, noisy.__code__.co_firstlineno + 1)
    assert capsys.readouterr().out.count("called") == 6
    with pytest.raises(TypeError, match="not compiled"):
        explain(noisy)


def test_fullgraph_warns_once_with_the_reason():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warmed(torch.compile(doubled, fullgraph=True), calls=50)
        warmed(torch.compile(lambda x: x + os.getpid(), fullgraph=True), calls=5000)
    assert len(caught) == 1 and "getpid" in str(caught[0].message)


def test_a_compiled_module_wraps_its_own():
    model = network()
    compiled = warmed(torch.compile(model))
    assert isinstance(compiled, torch._dynamo.eval_frame.OptimizedModule)
    assert compiled._orig_mod is model and explain(compiled).replays == 4
    assert list(compiled.state_dict()) == [f"_orig_mod.{key}" for key in model.state_dict()]
    compiled.note = 1
    assert model.note == 1 and not compiled.eval().training and not model[0].training


@pytest.mark.parametrize("is_prefixed", [False, True])
def test_keys_load_with_or_without_the_prefix(is_prefixed):
    def make(wrap):
        return nn.Sequential(wrap(nn.Sequential(network(), nn.BatchNorm1d(3))), nn.Linear(3, 1))

    source, target = (
        make(torch.compile if is_prefixed else lambda model: model),
        make(torch.compile),
    )
    target.load_state_dict(source.state_dict())
    assert facts([*target.state_dict().values()]) == facts([*source.state_dict().values()])


def test_a_compiled_module_is_saved_whole():
    compiled, file, x = warmed(torch.compile(network())), io.BytesIO(), torch.rand(3)
    torch.save(compiled, file)
    for twin in (
        torch.load(io.BytesIO(file.getvalue()), weights_only=False),
        copy.deepcopy(compiled),
    ):
        assert torch.equal(twin(x), compiled(x)) and twin._orig_mod is not compiled._orig_mod


@pytest.mark.parametrize(
    "convert",
    [lambda m: m.compile() or m, torch.jit.script, lambda m: torch.jit.trace(m, torch.rand(3))],
)
def test_a_module_compiled_in_place_keeps_its_keys(convert):
    model = network()
    keys = list(model.state_dict())
    assert warmed(convert(model)) is model and list(model.state_dict()) == keys
    assert explain(model).replays == 4


def test_a_disabled_function_keeps_its_callers_eager():
    inner = torch.compiler.disable(lambda x: x + 1)
    found = explain(warmed(torch.compile(lambda x: inner(x) * 2)))
    assert found.replays == 0 and "disabled" in found.reason


def test_stances_and_reset():
    compiled = warmed(torch.compile(doubled))
    with set_stance("force_eager"):
        warmed(compiled)
    with set_stance("eager_on_recompile"):
        warmed(compiled, torch.rand(5))
    assert (explain(compiled).replays, explain(compiled).recordings) == (4, 1)
    strict = set_stance("fail_on_recompile")(compiled)
    warmed(compiled, torch.rand(6), calls=1)
    with pytest.raises(RuntimeError, match="recorded again"):
        warmed(strict, torch.rand(7))
    torch.compiler.reset()
    assert explain(compiled).recordings == 0
    with pytest.raises(RuntimeError, match="invalid"):
        set_stance("sideways")


def test_a_scheduled_rate_needs_no_new_recording():
    model = network()
    optimizer = optim.Adam(model.parameters())
    scheduler = optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    step = torch.compile(training_step(model, optimizer))
    for _ in range(30):
        step(torch.rand(4, 3))
        scheduler.step()
    assert (explain(step).replays, explain(step).recordings) == (28, 1)


def test_a_function_whose_guards_keep_failing_settles_on_eager():
    compiled = torch.compile(lambda x, count: x * count)
    assert all(compiled(torch.ones(()), count).item() == count for count in range(3000))
    assert explain(compiled).recordings == 0 and "keeps changing" in explain(compiled).reason


def test_the_cache_is_bounded():
    compiled = torch.compile(doubled)
    for size in range(1, 30):
        warmed(compiled, torch.rand(size), calls=80)
    assert explain(compiled).recordings == 8 and explain(compiled).replays > 2000


def test_a_module_and_its_recordings_are_collected():
    model = network()
    model.compile()
    references = weakref.ref(warmed(model)), weakref.ref(model[0].weight)
    del model
    gc.collect()
    assert [each() for each in references] == [None, None]


def test_each_thread_has_its_own_locals():
    local, found = threading.local(), []
    compiled = torch.compile(lambda x: x * local.gain)

    def run(gain):
        local.gain = gain
        found.append(warmed(compiled, torch.ones(1))(torch.ones(1)).item())

    run(2)
    worker = threading.Thread(target=run, args=(3,))
    worker.start()
    worker.join()
    assert found == [2, 3] and explain(compiled).replays > 8


def test_distributions_and_recurrent_cells_replay_with_their_gradients():
    cell = nn.GRUCell(3, 2)

    def gradient(x):
        density = torch.distributions.Normal(0.0, 5.0).log_prob(cell(x))
        return torch.autograd.grad(density.sum(), (x, cell.weight_ih))

    found = twins(gradient, lambda call: [torch.full((4, 3), call / 7, requires_grad=True)])
    assert found.replays == 3 and found.reason_without_plan is None


PROGRAM = """
import rushlight as torch
model, compiled = torch.nn.Linear(2, 2), torch.compile(lambda x: x + 1)
for _ in range(150):
    model(compiled(torch.rand(2)))
"""


@pytest.mark.parametrize(
    "setting, expected",
    [
        ("report", "<lambda>: 148 of 150"),
        ("report,compare", "<lambda>: 148 of 150"),
        ("report,off", "<lambda>: 0 of"),
        ("report,force", "Linear: 49 of 150"),
        ("fast", "RUSHLIGHT_COMPILE takes"),
    ],
)
def test_the_environment_variable(setting, expected):
    environment = {**os.environ, "RUSHLIGHT_COMPILE": setting}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    assert expected in done.stderr


@pytest.mark.parametrize("size", [None, 2])
def test_a_memoised_function_is_replayed_while_its_entry_stays(size):
    gains = {"a": 2.0, "b": 3.0}

    @functools.lru_cache(size)
    def looked_up(name, *, shape):
        return [gains[name], torch.ones(shape)]

    def scale(x):
        gain, ones = looked_up("a", shape=x.shape)
        return x * gain * ones

    compiled, x = torch.compile(scale), torch.ones(1)
    assert warmed(compiled, x)(x).item() == 2 and explain(compiled).replays == 5
    gains["a"] = 5.0
    looked_up("b", shape=(1,))
    assert compiled(x).item() == 2 and explain(compiled).replays == 6
    looked_up("a", shape=x.shape)[0] = 4.0
    assert warmed(compiled, x)(x).item() == 4
    looked_up.cache_clear()
    assert compiled(x).item() == 5


def test_the_last_of_a_growing_row_of_indices_needs_one_recording():
    table = torch.rand(50, 3)

    def last(call):
        return [torch.arange(call + 1)[None][:, -1:]]

    assert twins(lambda index: table[index] * 2, last, calls=20).replays == 18
    assert twins(lambda index: index * index.stride(0), last, calls=20).replays == 0


def test_clipping_and_a_rebound_buffer_replay():
    model = network()
    model.register_buffer("total", torch.zeros(()))

    @torch.compile
    def step(x):
        model.zero_grad()
        model(x).sum().backward()
        model.total = model.total + nn.utils.clip_grad_norm_(model.parameters(), 0.1)

    found = explain(warmed(step))
    assert (found.replays, found.reason_without_plan) == (4, None), str(found)

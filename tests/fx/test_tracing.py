"""What a trace records, and that the traced module computes what the original does."""

import collections
import copy
import dataclasses
import functools
import importlib
import io
import math
import operator
import threading

import pytest

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import fx, nn
from rushlight.fx.proxy import TraceError
from rushlight.testing import assert_close

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Result:
    value: object
    count: int = 2


@fx.wrap
def branching(x):
    return x if x.sum() > 0 else -x


fx.wrap("len")


def model_in(torch):
    nn, F = torch.nn, torch.nn.functional

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(4, 4), nn.ReLU())
            self.register_buffer("offset", torch.ones(4))
            self.plain = torch.arange(4.0)

        def forward(self, x):
            return self.layers(x) + self.offset - self.plain + self.offset * 2

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.firstBlock, self.gain = Block(), nn.Parameter(torch.ones(4))
            self.named = nn.ModuleDict({"a-b": nn.Tanh()})

        def forward(self, input, shift=3):
            x = self.named["a-b"](self.firstBlock(self.firstBlock(input)))
            x += shift
            rows, columns = x.shape
            torch._assert(columns == 4, "four columns")
            x = F.dropout(F.relu(x), 0.1, self.training) * self.gain / math.sqrt(columns)
            x = torch.ones(4) * F.avg_pool1d(F.pad(x, (1, 1)), 3, 1) - torch.linalg.norm(x)
            return {"all": torch.cat([x, 1 - x], dim=1)[..., 1:, None].sum(), "rows": rows}

    torch.manual_seed(0)
    return Model().eval()


def test_a_traced_module_gives_the_same_values_and_shares_parameters():
    model, x = model_in(torch), torch.randn(3, 4)
    traced = fx.symbolic_trace(model)
    assert_close(traced(x), model(x))
    assert_close(traced(input=x, shift=1), model(x, 1))
    assert [*map(id, traced.parameters())] == [*map(id, model.parameters())]
    assert type(traced).__name__ == "Model" and not traced.training


def test_the_nodes_are_those_of_pytorch():
    def rows(torch):
        graph = importlib.import_module(f"{torch.__name__}.fx").Tracer().trace(model_in(torch))
        return [
            (n.op, n.name, str(n.args), str(n.kwargs), list(n.meta.get("nn_module_stack", ())))
            for n in graph.nodes
            if n.name != "linalg_norm"
        ]

    assert rows(torch) == rows(pytest.importorskip("torch"))


TABLE = torch.arange(6.0)
FUNCTIONS = [
    lambda x: (-2) ** x.round(),
    lambda x: -(x**2) + abs(x) @ x.T - (+x) % 2 // 1,
    lambda x: (~(x > 0) | (0 <= x) & (x != 1)) ^ (x == 2),  # noqa: SIM300
    lambda x: x.clamp(-math.inf, math.inf).nan_to_num(math.nan) * complex(-0.0, 1),
    lambda x: x.to(torch.float64).to(torch.device("cpu"), memory_format=torch.preserve_format),
    lambda x: TABLE[x.long().abs()] + TABLE[None, : x.size(0)],
    lambda x: TABLE[:2].mul(x) + (TABLE[:2] < x),
    lambda x: torch.zeros(x.size(0), 2) + torch.arange(x.shape[1]) + torch.full(x.shape, 2),
    lambda x: x.view(torch.Size([4])).split(2)[1],
    lambda x: torch.einsum("ij,jk", x, x) + torch.tensordot(x, x, 1) + torch.split(x, 1)[0],
    lambda x: F.dropout2d(x[None, None], training=False) + F.softmax(x, 1) + F.gelu(x),
    lambda x: Pair(x, [x, {"k": (x,)}]),
    lambda x: branching(x) * len(x),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_code_interpreter_and_second_trace_agree_with_the_function(function):
    x, traced = torch.tensor([[1.0, -2.0], [0.5, -3.0]]), fx.symbolic_trace(function)
    transformed = fx.Transformer(traced).transform()
    for run in traced, fx.Interpreter(traced).run, fx.symbolic_trace(transformed):
        assert_close(run(x), function(x), rtol=0, atol=0)


def test_items_can_be_assigned_and_dataclasses_returned():
    def function(x):
        x[0] += 1
        return Result(x)

    traced = fx.symbolic_trace(function)
    assert not traced.graph.eliminate_dead_code()
    assert traced([1, 2]) == Result([2, 2], 2)


def test_every_kind_of_parameter():
    def function(a, /, b=2, *rest, c, d=TABLE, **others):
        return a + b + rest[0] + c + d[1] + others["e"]

    def keyword_only(a=1, *, b):
        return a - b

    @functools.wraps(keyword_only)
    def decorated(*args, **kwargs):
        return 2 * keyword_only(*args, **kwargs)

    assert fx.symbolic_trace(function)(1, 10, 100, c=1000, e=10000) == 11112
    assert fx.symbolic_trace(keyword_only)(b=3) == -2
    assert fx.symbolic_trace(decorated)(5, b=3) == 4


def test_concrete_arguments_are_checked_at_each_call():
    def function(x, flag, options, absent=None):
        return x + options["by"] if flag and options["mode"] == "add" and absent is None else x

    fixed = {"flag": True, "options": {"by": fx.PH, "mode": "add"}, "absent": None}
    traced = fx.symbolic_trace(function, fixed)
    traced.graph.eliminate_dead_code()
    traced.recompile()
    good = {"flag": True, "options": {"by": 2, "mode": "add"}}
    assert traced(1, **good) == 3
    for wrong in {"flag": False}, {"options": {"by": 2, "mode": "sub"}}, {"absent": 1}:
        with pytest.raises(AssertionError, match="has been specialized"):
            traced(1, **good | wrong)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: 1 if x else 2, TraceError, "control flow"),
        (lambda x: [*x], TraceError, "cannot be iterated"),
        (lambda x: dict(**x), TraceError, "cannot be iterated"),
        (lambda x: x.__len__(), RuntimeError, "'len' is not supported"),
        (lambda x: x + object(), NotImplementedError, "argument of type"),
        (lambda x: {x: 1}, RuntimeError, "cannot contain a Node"),
        (lambda x: nn.ReLU()(x), NameError, "not installed as a submodule"),
        (lambda x: x + nn.Parameter(torch.ones(1)), NameError, "not a member"),
    ],
)
def test_what_cannot_be_traced_raises_and_leaves_no_patch(function, error, message):
    before = dict(vars(nn.Module)), math.sqrt, branching
    with pytest.raises(error, match=message):
        fx.symbolic_trace(function)
    assert (dict(vars(nn.Module)), math.sqrt, branching) == before
    assert "len" not in globals() and not fx._symbolic_trace.is_fx_tracing()


def test_another_thread_runs_its_modules_during_a_trace():
    layer, results = nn.Linear(2, 2), []

    def function(x):
        thread = threading.Thread(target=lambda: results.append(layer(torch.ones(2))))
        thread.start()
        thread.join()
        return x

    assert len(fx.symbolic_trace(function).graph.nodes) == 2
    assert_close(results, [layer(torch.ones(2))])


def test_a_subclass_chooses_the_leaves():
    class Inlining(fx.Tracer):
        def is_leaf_module(self, m, module_qualified_name):
            return False

    model, x = nn.Sequential(nn.Linear(2, 3), nn.Tanh()), torch.randn(2)
    graph = Inlining().trace(model)
    assert [node.target for node in graph.find_nodes(op="get_attr")] == ["0.weight", "0.bias"]
    assert not graph.find_nodes(op="call_module")
    assert_close(fx.GraphModule(model, graph)(x), model(x))


def helper(x):
    return x if x > 0 else 0


def test_the_tracers_options():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight, self.count = nn.Parameter(torch.ones(3)), nn.Buffer(torch.ones(()))

        def forward(self, x):
            return helper(x) + self.count * 2 if self.weight.shape[0] == 3 else x

    tracer = fx.Tracer(autowrap_functions=[helper], param_shapes_constant=True)
    tracer.proxy_buffer_attributes = tracer.record_stack_traces = True
    graph = tracer.trace(Model())
    calls = graph.find_nodes(op="call_function")
    assert [node.target for node in calls] == [helper, operator.mul, operator.add]
    assert "helper(x) + self.count" in calls[0].stack_trace

    tracer = fx.Tracer()
    tracer.trace_asserts = tracer.check_mutable_operations = True
    scope = {}
    exec("def checked(x):\n    assert x > 0\n    return x", scope)  # pytest rewrites asserts
    with pytest.raises(AssertionError):
        fx.GraphModule({}, tracer.trace(scope["checked"]))(-1)
    with pytest.raises(RuntimeError, match="mutable operation"):
        tracer.trace(lambda x: torch.exp(x, out=x))


def test_a_proxyable_class_is_built_when_the_graph_runs():
    class Box(metaclass=fx.ProxyableClassMeta):
        def __init__(self, value):
            self.is_large = bool(value > 1)

    assert fx.symbolic_trace(lambda x: Box(x).is_large)(2) is True


def test_a_module_that_pytorch_traced_is_loaded():
    pytorch, file = pytest.importorskip("torch"), io.BytesIO()
    pytorch.save(pytorch.fx.symbolic_trace(model_in(pytorch)), file)
    loaded, x = torch.load(io.BytesIO(file.getvalue()), weights_only=False), torch.randn(3, 4)
    assert isinstance(loaded, fx.GraphModule)
    assert_close(copy.deepcopy(loaded)(x), model_in(torch)(x))
    assert "firstBlock.offset" in [node.target for node in loaded.graph.find_nodes(op="get_attr")]

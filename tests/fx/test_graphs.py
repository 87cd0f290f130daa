"""Editing graphs, the source made from them, and copies of their modules."""

import copy
import inspect
import io
import operator
import pickle

import pytest

import rushlight as torch
from rushlight import fx, nn
from rushlight.fx.passes.shape_prop import ShapeProp
from rushlight.fx.subgraph_rewriter import replace_pattern_with_filters
from rushlight.testing import assert_close


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.unused = nn.Linear(2, 2), nn.ReLU()
        self.register_buffer("scale", torch.rand(2), persistent=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x + nn.functional.dropout(self.layer(x).relu(), 0.0) * self.scale).sum(-1)


def names(graph):
    return [node.name for node in graph.nodes]


def chain(length):
    graph = fx.Graph()
    node = graph.placeholder("x")
    for _ in range(length):
        node = graph.call_function(operator.add, (node, 1))
    graph.output(node)
    return graph


def test_nodes_can_be_added_and_erased_during_a_loop():
    graph = chain(3)
    for node in graph.nodes:
        if node.target is operator.add:
            with graph.inserting_after(node):
                doubled = graph.call_function(operator.mul, (node.args[0], 2))
            assert node.replace_all_uses_with(doubled) == [doubled.next]
            graph.erase_node(node)
    assert names(graph) == ["x", "mul", "mul_1", "mul_2", "output"] and len(graph.nodes) == 5
    assert sorted(reversed(graph.nodes)) == list(graph.nodes)
    assert fx.GraphModule({}, graph)(1) == 8


def test_users_follow_the_arguments():
    x, first, second, _ = chain(2).nodes
    second.update_arg(1, [x])
    assert list(x.users) == [first, second] and second.all_input_nodes == [first, x]
    with pytest.raises(TypeError, match="does not support mutation"):
        second.args[1].append(first)
    second.args = (x, 1)
    assert not first.users
    with pytest.raises(RuntimeError, match="Tried to erase"):
        x.graph.erase_node(x)


def test_lint_finds_misplaced_and_foreign_nodes():
    graph = chain(2)
    _, first, second, _ = graph.nodes
    second.append(first)
    with pytest.raises(RuntimeError, match="used before it has been defined"):
        graph.lint()
    second.args = (next(iter(chain(0).nodes)), 1)
    with pytest.raises(RuntimeError, match="does not belong"):
        graph.lint()
    traced = fx.symbolic_trace(Residual())
    assert traced.delete_submodule("layer") and not traced.delete_submodule("layer")
    with pytest.raises(RuntimeError, match="nonexistent attribute"):
        traced.graph.lint()


def test_dead_code_goes_and_writes_stay():
    def function(x):
        x.exp().sin()
        x.add_(1)
        torch.rand_like(x)
        nn.functional.relu(x, True)
        return x

    graph = fx.symbolic_trace(function).graph
    assert graph.eliminate_dead_code()
    assert names(graph) == ["x", "add_", "rand_like", "relu", "output"]


class Loud(str):
    def __repr__(self):
        return "1 / 0"


TEXTS = ["a'] + 1 #\n\"", "x); 1 / 0 #", "if", "__debug__", "\ufb01", "\u2028", "0", Loud("a")]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_text_stays_text_wherever_it_stands(text):
    class Owner:
        pass

    setattr(Owner, text, staticmethod(lambda **named: named))
    graph = fx.Graph()
    owner = graph.placeholder(text, text)
    graph.placeholder("second", default_value=text)
    called = graph.call_method(text, (owner,), {text: text})
    read = graph.call_function(getattr, (owner, text), name=text)
    member = graph.get_attr(text)
    member.name = text
    graph.output((called, read, {text: member}))
    module = fx.GraphModule({text: 5}, graph, class_name=text)
    assert module(Owner) == ({text: text}, getattr(Owner, text), {text: 5})


def test_parameters_may_have_the_names_of_globals():
    library = torch

    def function(torch, slice, getattr, forward):
        return library.relu(torch)[1:] + slice + getattr + forward

    traced = fx.symbolic_trace(function)
    assert traced(torch=torch.tensor([5, -1]), slice=1, getattr=2, forward=3).tolist() == [6]


def test_the_source_is_readable_and_frees_values():
    traced = fx.symbolic_trace(lambda x: torch.relu(x + 1).sum(dim=0))
    assert inspect.getsource(traced.forward) == traced.code
    assert traced.code.splitlines() == [
        "def forward(self, x):",
        "    add = x + 1;  x = None",
        "    relu = torch.relu(add);  add = None",
        "    sum_1 = relu.sum(dim = 0);  relu = None",
        "    return sum_1",
    ]
    assert str(traced.graph).splitlines()[3] == (
        "    %relu : [num_users=1] = call_function[target=torch.relu](args = (%add,), kwargs = {})"
    )


def test_the_source_can_be_customised():
    class ListInput(fx.CodeGen):
        def gen_fn_def(self, free_vars, maybe_return_annotation):
            return f"def forward(self, items):\n    {', '.join(free_vars)}, = items"

        def process_inputs(self, items):
            return items

    module = fx.symbolic_trace(lambda x, y: x - y)
    module.graph.set_codegen(ListInput())
    with module.graph.on_generate_code(lambda _: lambda body: ["x *= 10\n", *body]):
        module.recompile()
    assert module([3, 1]) == 29 and fx.Interpreter(module).run([3, 1]) == 2


def through_a_checkpoint(module):
    torch.save(module, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), through_a_checkpoint],
)
@pytest.mark.parametrize("prepare", [lambda module: module, torch.jit.script])
def test_a_copy_is_edited_apart_from_its_original(duplicate, prepare):
    model, x = Residual(), torch.randn(3, 2)
    traced = prepare(fx.symbolic_trace(model))
    twin = duplicate(traced)
    assert (twin.code, type(twin).__name__) == (traced.code, "Residual")
    assert twin.graph.owning_module is twin
    assert list(twin.state_dict()) == ["layer.weight", "layer.bias"]
    twin.graph.find_nodes(op="call_method", target="sum")[0].target = "mean"
    twin.recompile()
    traced.recompile()
    assert_close((traced(x), twin(x)), (model(x), model(x) / 2))


def test_a_scripted_graph_is_a_script_module():
    traced = fx.symbolic_trace(Residual())
    assert isinstance(torch.jit.script(traced), torch.jit.ScriptModule)
    assert not isinstance(traced, torch.jit.ScriptModule)


def test_a_long_graph_is_copied_without_recursion():
    module = fx.GraphModule({}, chain(2000))
    assert pickle.loads(pickle.dumps(copy.deepcopy(module)))(0) == 2000


def test_submodules_are_added_and_dropped():
    traced = fx.symbolic_trace(Residual())
    assert traced.add_submodule("extra.inner", nn.ReLU())
    assert not traced.add_submodule("scale.inner", nn.ReLU())
    assert [name for name, _ in traced.named_modules()] == ["", "layer", "extra", "extra.inner"]
    traced.delete_all_unused_submodules()
    assert [name for name, _ in traced.named_modules()] == ["", "layer"]


def test_an_interpreter_takes_given_values_and_names_the_node_that_fails():
    module = fx.GraphModule({}, chain(2))
    interpreter, (_, first, *_) = fx.Interpreter(module), module.graph.nodes
    assert interpreter.run(0, initial_env={first: 10}) == 11 and first not in interpreter.env
    assert interpreter.boxed_run(inputs := [1]) == 3 and not inputs
    with pytest.raises(TypeError) as caught:
        interpreter.run(None)
    assert "While executing %add " in caught.value.__notes__[0]


def test_a_transformer_rewrites_calls():
    class Negating(fx.Transformer):
        def call_module(self, target, args, kwargs):
            return -super().call_module(target, args, kwargs)

    model, x = Residual(), torch.randn(3, 2)
    expected = (x + (-model.layer(x)).relu() * model.scale).sum(-1)
    assert_close(Negating(fx.symbolic_trace(model)).transform()(x), expected)


def test_shapes_are_propagated():
    traced = fx.symbolic_trace(lambda x: x.t().split(2)[0].size(1))
    assert ShapeProp(traced).propagate(torch.ones(3, 4)) == 3
    _, turned, parts, _, size, _ = (node.meta for node in traced.graph.nodes)
    assert turned["tensor_meta"][:5] == ((4, 3), torch.float32, False, (1, 4), None)
    assert [part.shape for part in parts["tensor_meta"]] == [(2, 3), (2, 3)]
    assert size == {"type": int}


@pytest.mark.parametrize(
    ("function", "pattern", "replacement", "count", "expected"),
    [
        (lambda x: x.sin().sin().sin(), lambda a: a.sin().sin(), lambda a: a + 1, 1,
         lambda x: (x + 1).sin()),
        (lambda x: x.sin().sin(), lambda a: a.sin(), lambda a: a, 2, lambda x: x),
        (lambda x: x * 2 + x * 3, lambda a: a * 2, lambda a: -a, 1, lambda x: x * 3 - x),
        (lambda x: x * 2 + x * x, lambda a, b: a * b, lambda a, b: a - b, 2, lambda x: x - 2),
        (lambda x: x + x.exp(), lambda a: a + a, lambda a: a, 0, lambda x: x + x.exp()),
        (lambda x: (y := x.exp()).sin() + y, lambda a: a.exp().sin(), lambda a: a, 0,
         lambda x: x.exp().sin() + x.exp()),
        (lambda x: x.sin().neg() * x.cos(), lambda a: (a.sin(), a.cos()), lambda a: (a, a + 1), 1,
         lambda x: -x * (x + 1)),
        (lambda x: x + torch.ones(3) + torch.zeros(3), lambda a: a + torch.zeros(3),
         lambda a: a * torch.arange(3), 1, lambda x: (x + 1) * torch.arange(3)),
    ],
)  # fmt: skip
def test_a_pattern_is_replaced(function, pattern, replacement, count, expected):
    traced, x = fx.symbolic_trace(function), torch.tensor([0.5, 1.0, 2.0])
    assert len(fx.replace_pattern(traced, pattern, replacement)) == count
    traced.graph.lint()
    assert_close(traced(x), expected(x))


def test_matches_can_be_filtered_and_their_literals_ignored():
    traced = fx.symbolic_trace(lambda x: (x * 2) * 3)
    is_second = [lambda match, graph, pattern: match.returning_nodes[0].args[1] == 3]
    (done,) = replace_pattern_with_filters(traced, lambda a: a * 7, lambda a: -a, is_second, True)
    assert traced(1) == -2 and [node.name for node in done.replacements] == ["neg"]

"""Helpers that libraries take from PyTorch's less visited modules."""

import collections
import copy
import dataclasses
import enum
import inspect
import math
import threading

import pytest

import rushlight as torch
from rushlight.futures import Future, collect_all, wait_all
from rushlight.utils import _pytree as pytree
from rushlight.utils.weak import TensorWeakRef, WeakIdKeyDictionary, WeakIdRef

Pair = collections.namedtuple("Pair", "left right")
pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


class Colour(enum.Enum):
    RED = 1


@dataclasses.dataclass(frozen=True)
class Record:
    first: int
    second: int | None = None


@pytest.fixture
def record_type():
    yield Record
    pytree._deregister_pytree_node(Record)
    assert pytree.tree_is_leaf(Record(1))


def test_a_spec_is_written_as_pytorch_writes_it():
    leaf = '{"type": null, "context": null, "children_spec": []}'
    written = f'[1, {{"type": "builtins.dict", "context": "[\\"a\\"]", "children_spec": [{leaf}]}}]'
    assert pytree.treespec_dumps(pytree.tree_structure({"a": 1})) == written


def test_a_spec_is_read_back():
    counts, queue = collections.defaultdict(list, {1: 2}), collections.deque([1], 3)
    tree = {"a": [1, (2,)], "b": counts, "c": queue, "d": Pair(1, collections.OrderedDict(x=1))}
    spec = pytree.tree_structure(tree)
    assert pytree.treespec_loads(pytree.treespec_dumps(spec)) == spec
    assert pytree.treespec_pprint(pytree.tree_structure({"a": [1, (2,)]})) == "{'a': [*, (*,)]}"
    leaf = pytree.treespec_leaf()
    built = pytree.treespec_dict(a=pytree.treespec_tuple([leaf, leaf]))
    assert built == pytree.tree_structure({"a": (1, 2)})


def test_a_written_spec_cannot_import_a_module():
    written = pytree.treespec_dumps(pytree.tree_structure({Colour.RED: 1}))
    with pytest.raises(ValueError, match="that has been imported"):
        pytree.treespec_loads(written.replace(f"{__name__}:Colour", "this:s"))


def test_a_dataclass_is_a_container_of_the_fields_that_are_set(record_type):
    pytree.register_dataclass(record_type)
    (pair,), spec = pytree.tree_flatten_with_path(Record(1))
    assert pytree.keystr(pair[0]) == ".first" and spec.unflatten([5]) == Record(5)
    with pytest.raises(NotImplementedError, match="serialized_type_name"):
        pytree.treespec_dumps(spec)


def test_a_constant_is_part_of_the_spec(record_type):
    pytree.register_constant(record_type)
    assert pytree.tree_map(pytree.map_only(int)(str), [Record(1), 2, 3.0]) == [Record(1), "2", 3.0]
    assert pytree.tree_structure(Record(1)) != pytree.tree_structure(Record(2))


def test_weak_keys_go_by_identity_and_vanish_while_iterating():
    keys = [torch.ones(2) for _ in range(3)]
    table = WeakIdKeyDictionary([(key, [n]) for n, key in enumerate(keys)])
    assert table[keys[1]] == [1] and torch.ones(2) not in table and 3 not in table
    assert copy.deepcopy(table) == table == copy.copy(table)
    assert WeakIdRef(keys[0]) == WeakIdRef(keys[0]) != WeakIdRef(keys[1])
    last, walk = TensorWeakRef(keys[2]), iter(table)
    assert next(walk) is keys[0]
    del keys[1:]
    assert list(walk) == [] and len(table) == 1 and last() is None


def test_futures_chain_and_join_across_threads():
    first, second = Future(), Future()
    doubled = first.then(lambda done: 2 * done.value())
    threading.Thread(target=first.set_result, args=(3,)).start()
    second.set_result(1)
    assert wait_all([doubled, second]) == [6, 1] and collect_all([]).wait() == []
    with pytest.raises(RuntimeError, match="once"):
        second.set_result(2)


def test_an_error_reaches_whatever_waits():
    failed = Future()
    joined, chained = collect_all([Future(), failed]), failed.then(Future.wait)
    failed.set_exception(KeyError("lost"))
    with pytest.raises(KeyError):
        joined.wait()
    with pytest.raises(RuntimeError, match="KeyError"):
        chained.wait()


REDUCTIONS = "amax amin logsumexp mean median norm prod std sum var"
SCANS = "cumprod cumsum log_softmax softmax softmin"


@pytest.mark.parametrize("name", [*REDUCTIONS.split(), *SCANS.split(), "normalize"])
def test_a_masked_function_is_the_plain_one_of_what_is_kept(name):
    values = [[2.0, math.nan, 4.0, -1.0], [1.0, math.inf, 3.0, 0.5]]
    x, mask = torch.tensor(values, requires_grad=True), torch.tensor([True, False, True, True])
    order = {"ord": 2.0} if name == "normalize" else {}
    result = getattr(torch.masked, name)(x, dim=1, mask=mask, **order)
    expected = (getattr(torch, name, None) or getattr(torch.nn.functional, name))(x[:, mask], dim=1)
    expected = expected.values if name == "median" else expected
    result = result[:, mask] if result.ndim == 2 else result
    torch.testing.assert_close(result, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.exp().sum(), x) for y in (result, expected)))


def test_masked_integers_and_rows_with_nothing_kept():
    masked, x = torch.masked, torch.tensor([[2, 5, 4], [1, 2, 3]], dtype=torch.int32)
    mask = torch.tensor([[True, False, True], [False, False, False]])
    assert masked.amax(x, 1, mask=mask).tolist() == [4, -(2**31)]
    assert masked.argmax(x, 1, mask=mask)[0] == 2 and masked.argmin(-x, 1, mask=mask)[0] == 2
    assert masked.prod(x, mask=mask) == 8 and masked.median(x[0], mask=mask[0]) == 2
    assert masked.mean(x.float(), 1, mask=mask).isnan().tolist() == [False, True]
    assert masked.logaddexp(x.float(), -x.float(), other_mask=mask)[1].tolist() == [1, 2, 3]


def test_a_node_shows_what_it_saved():
    x, constant = torch.tensor([1.0, 2.0], requires_grad=True), torch.tensor([3.0, 4.0])
    product = x * constant
    power = product.exp()
    assert product.grad_fn._saved_other is constant and product.grad_fn._saved_self is None
    assert power.grad_fn._saved_result.equal(power)
    assert power.grad_fn._saved_result.grad_fn is power.grad_fn
    assert not hasattr(power.grad_fn, "_saved_self") and "_saved_self" in dir(x.sin().grad_fn)
    power.sum().backward()
    with pytest.raises(RuntimeError, match="freed"):
        _ = power.grad_fn._saved_result


SAVERS = {
    "pow": lambda a, b: a**b, "bmm": lambda a, b: a[None].bmm(b[None]), "div": lambda a, b: a / b,
    "tanh": lambda a, b: a.tanh(), "softmax": lambda a, b: a.softmax(0),
    "max": lambda a, b: a.max(1).values, "lerp": lambda a, b: a.lerp(b, a * b),
    "addcmul": lambda a, b: a.addcmul(b, a), "where": lambda a, b: a.where(a > b, b),
    "std": lambda a, b: a.std(0), "mv": lambda a, b: a.mv(b[0]), "log": lambda a, b: a.log(),
}  # fmt: skip


@pytest.mark.parametrize("name", SAVERS)
def test_saved_values_are_pytorchs(name):
    oracle = pytest.importorskip("torch")
    operands = [[0.5, 0.25], [0.75, 2.0]], [[1.5, 0.125], [3.0, 1.0]]
    ours, theirs = (
        SAVERS[name](*(library.tensor(each, requires_grad=True) for each in operands)).grad_fn
        for library in (torch, oracle)
    )
    names = [each for each in dir(ours) if each.startswith("_saved_")]
    assert names
    for each in names:
        expected = getattr(theirs, each).flatten().tolist()
        assert getattr(ours, each).flatten().tolist() == pytest.approx(expected)


def test_saved_tensors_may_be_written_to_in_a_context():
    x = torch.tensor([3.0], requires_grad=True)
    with torch.autograd.graph.allow_mutation_on_saved_tensors():
        y = x.clone()
        cube = y * y * y
        y.zero_()
        (slope,) = torch.autograd.grad(cube, x, create_graph=True)
        assert (slope.item(), torch.autograd.grad(slope, x)[0].item()) == (27, 18)


def test_a_module_has_the_signature_of_its_call():
    class Keyed(torch.nn.Module):
        def __call__(self, key):
            return key

    assert str(inspect.signature(torch.nn.ReLU())) == "(*args, **kwargs)"
    assert str(inspect.signature(Keyed())) == "(key)"
    assert "in_features" in inspect.signature(torch.nn.Linear).parameters


def test_switches_and_streams_last_for_their_block():
    cuda, stream = torch.backends.cuda, torch.cpu.Stream()
    with cuda.sdp_kernel(enable_flash=False), torch.cpu.stream(stream):
        assert not cuda.flash_sdp_enabled() and torch.cpu.current_stream() is stream
    assert cuda.flash_sdp_enabled() and torch.cpu.current_stream() is not stream


def test_private_checks_raise_the_error_that_they_name():
    torch._check_value(True)
    torch._assert_async(torch.tensor(True), "unused")
    with pytest.raises(IndexError, match="far"):
        torch._check_index(False, lambda: "too far")
    with pytest.raises(KeyError):
        torch._check_tensor_all_with(KeyError, torch.tensor([True, False]))
    with pytest.raises(RuntimeError, match="zero"):
        torch._assert_async(torch.zeros(1))


def test_the_slope_of_softmax_is_autograds():
    x, weights = torch.rand(2, 3, requires_grad=True), torch.rand(2, 3)
    y = x.softmax(1)
    expected = torch.autograd.grad(y, x, weights)[0]
    torch.testing.assert_close(torch._softmax_backward_data(weights, y, 1, x.dtype), expected)


def test_a_subclass_can_assemble_its_own_repr():
    from rushlight._tensor_str import _add_suffixes, _tensor_str, printoptions

    with printoptions(precision=1):
        text = "Mine(" + _tensor_str(torch.tensor([[0.25], [1.0]]), 5)
    assert _add_suffixes(text, ["a=1", "b"], 5, True) == "Mine([[0.2],\n      [1.0]],\n     a=1, b)"
    assert repr(torch.tensor(0.25)) == "tensor(0.2500)"


def test_parallel_lists_are_grouped_by_dtype():
    single, double = torch.ones(1), torch.ones(1).double()
    group = torch.optim.Optimizer._group_tensors_by_device_and_dtype
    groups = group([[single, double], [None, single], []], True)
    assert groups[single.device, torch.float64] == ([[double], [single], []], [1])


def test_a_float_model_may_carry_marks_for_quantisation():
    from rushlight.quantization import DeQuantStub, QuantStub

    x = torch.ones(2)
    assert torch.nn.Sequential(QuantStub(), DeQuantStub())(x) is x
    assert torch.nn.quantized.FloatFunctional().add_relu(x, torch.tensor([-3, 1])).tolist() == [
        0,
        2,
    ]


def test_a_traced_einsum_has_its_operands_one_by_one():
    graph = torch.fx.symbolic_trace(lambda a, b: torch.einsum("i,i", [a, b])).graph
    a, b, product, _ = graph.nodes
    assert product.args == ("i,i", a, b)


def test_a_package_goes_on_without_its_binary(monkeypatch):
    monkeypatch.setattr(torch.ops, "_refused_libraries", set())
    register = torch.library.register_fake("in_a_binary::overlap")
    with pytest.raises(RuntimeError, match="does not exist"):
        register(len)
    with pytest.raises(OSError, match="libtorch"):
        torch.ops.load_library("in_a_binary.so")
    assert register(len) is len
    torch.library.register_autograd("in_a_binary::overlap", len)
    assert not hasattr(torch.ops.in_a_binary, "overlap")


def test_an_operation_written_in_python_shows_its_keywords():
    assert "indexing" in torch.meshgrid.__kwdefaults__

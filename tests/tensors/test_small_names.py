"""Small functions and types, each compared with PyTorch's."""

import copy
import inspect
import pickle

import pytest

import rushlight as rl
from rushlight._core.constants import DTYPES

EXPRESSIONS = [
    "torch.Size([1, True]) + (3,), (0,) + torch.Size([1]), torch.Size([2, 3])[::-1] * 2",
    "torch.Size([1]) + (1.5,)",
    "(None,) + torch.Size([1])",
    "torch.device('hip', 1), torch.device('cuda:0').index",
    "torch.device('cpu', 1.5)",
    "torch.device(device='cpu:1'), torch.device(type='cpu', index=2), torch.device('cpu:10')",
    "torch.device(torch.device('cpu'), 1)",
    "torch.device('cpu', device='cpu')",
    "torch.device('cpu:01')",
    "torch.device('cpu', True)",
    "torch.dtype(0, 1)",
    "torch.layout(2, 0)",
    "torch.finfo(0)",
    "torch.Size([2]) * torch.tensor(2), torch.Size([2]) * torch.tensor([2, 3]).numpy()",
    "torch.FloatTensor(size=(0, 2)), torch.LongTensor(data=[1]), x.new(size=(3, 0))",
    "x.new(2, size=(3,))",
    "torch.asarray(x.untyped_storage(), dtype=torch.float32)",
    "torch.asarray(x.byte().untyped_storage(), dtype=torch.int32)",
    "x.apply_(lambda a: [a])",
    "torch.sym_sum([1, 2]), torch.sym_sum(1, 2)",
    "torch.set_autocast_enabled('parrot', False)",
    "torch.cuda.device(-1).__enter__()",
    "torch.native_layer_norm(x.half() * 0, [3], None, None, 1e-5)[1:]",
    "torch.native_layer_norm(x.half() * 500, [3], x[0], x[1], 1e-5)[1:]",
    "torch.native_batch_norm(x.half() * 500, x[0], None, None, None, True, 0.1, 1e-5)[1:]",
    "torch.testing.assert_close(x.to(torch.uint16), x.long(), check_dtype=False)",
    "torch.testing.make_tensor(2, dtype=torch.uint8, device='cpu', low=255, high=300)",
    "torch.testing.make_tensor(2, dtype=torch.uint8, device='cpu', low=256, high=300)",
    "torch.testing.make_tensor(2, dtype=torch.float32, device='cpu', low=20)",
    "torch.Tensor(size=(2,)).shape, torch.Tensor(data=[1])",
    "torch.Tensor(2, data=[1])",
    "torch.ShortStorage.from_buffer(b'abcd', 'big').tolist()",
    "torch.ShortStorage.from_buffer(b'abc', 'big')",
    "x.untyped_storage()[:2], x[0].clone().storage()",
    "x.is_signed(), x.byte().is_signed(), x.is_same_size(x.T)",
    "x.get_device(), x.storage_type()().size()",
    "x.dense_dim(), x.sparse_dim(), x.to_dense() is x, x.to_dense(torch.int8), x.grad_dtype",
    "x.dim_order(), x.T.dim_order(), x[:1].T.dim_order(), x[:1].expand(4, 3).dim_order()",
    "torch.empty(2, 1, 4, 5, memory_format=torch.channels_last).dim_order()",
    "x.resize(3, 2), x.resize_as(x.T), x.module_load(x * 2)",
    "x.T.apply_(lambda a: a * a).map_(x[:, 0].clone(), max)",
    "x.map2_(x, x, lambda a, b, c: a + b * c)",
    "x.requires_grad_().apply_(abs)",
    "x.map_(x.long(), max)",
    "torch.sym_int(-2.7), torch.sym_max(3, 2.0), torch.sym_min(1, 2), torch.sym_ite(False, 1, 2)",
    "isinstance(1, (torch.SymInt, torch.SymFloat)), torch.typename(x), torch.typename(len)",
    "torch._check(False, lambda: 'no')",
    "torch.return_types.max([1, 2]), torch.return_types.linalg_qr.n_fields",
    "torch.return_types.max([1])",
    "x.cfloat().type(), x.to('meta').type(), x.to(torch.uint16).type()",
]


def outcome(library, expression):
    try:
        return repr(eval(expression, {"torch": library, "x": library.arange(6.0).view(2, 3)}))
    except (TypeError, ValueError, RuntimeError) as error:
        return type(error)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_same_outcome(expression):
    assert outcome(rl, expression) == outcome(pytest.importorskip("torch"), expression)


def test_short_names_of_dtypes():
    torch = pytest.importorskip("torch")
    assert [dtype.abbr for dtype in DTYPES.values()] == [getattr(torch, n).abbr for n in DTYPES]


def test_return_types_have_pytorchs_fields():
    torch = pytest.importorskip("torch")
    for name in rl.return_types._FIELDS:
        ours, theirs = getattr(rl.return_types, name), getattr(torch.return_types, name)
        assert ours.__match_args__ == theirs.__match_args__


def test_constants_and_results_survive_copying():
    values = [rl.float32, rl.strided, rl.channels_last, rl.finfo(), rl.FloatTensor, rl.Size([1])]
    assert pickle.loads(pickle.dumps(values)) == copy.deepcopy(values) == values
    assert pickle.loads(pickle.dumps(rl.tensor([1, 5]).max(0))).indices.item() == 1


@pytest.mark.parametrize(("constant", "name"), [(rl.half, "itemsize"), (rl.finfo(), "eps")])
def test_shared_constants_cannot_be_changed(constant, name):
    with pytest.raises(AttributeError, match="not writable"):
        setattr(constant, name, 1)
    with pytest.raises(AttributeError, match="not writable"):
        delattr(constant, name)


@pytest.mark.parametrize("name", ["save", "load"])
def test_entry_points_have_the_parameters_of_what_they_call(name):
    top, own = (inspect.signature(getattr(m, name)).parameters for m in (rl, rl.serialization))
    assert list(top) == list(own)
    # None stands for `pickle`, which start-up does not import.
    assert all(top[key].default == own[key].default for key in own if key != "pickle_module")


def test_control_flow_runs_eagerly():
    assert rl.cond(rl.tensor(False), rl.neg, rl.square, (rl.tensor(3),)).item() == 9
    assert rl.while_loop(lambda x: x < 10, lambda x: (x * 2,), (rl.tensor(3),))[0].item() == 12


def test_dtype_that_can_only_be_stored_still_prints():
    text = repr(rl.empty(2, dtype=rl.float8_e5m2))
    assert text == "tensor(..., size=(2,), dtype=torch.float8_e5m2)"


def test_an_unknown_device_type_is_told_from_a_malformed_string():
    with pytest.raises(RuntimeError, match=r"Expected one of cpu, meta, cuda, .* device type"):
        rl.device("loom:0")
    with pytest.raises(RuntimeError, match="Invalid device string"):
        rl.device("cpu:first")

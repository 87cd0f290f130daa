import copy
import pickle
import threading

import pytest
from support.operations import SAMPLES, tensors_in
from support.operations.oracle import (
    counterpart,
    from_pytorch,
    has_counterpart,
    pytorch,
    to_pytorch,
)

import rushlight
import rushlight as torch
from rushlight.testing import assert_close
from rushlight.utils._python_dispatch import BaseTorchDispatchMode, TorchDispatchMode
from rushlight.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore")
aten = torch.ops.aten


def mode_of(library, handle):
    class Mode(library.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            return handle(func, args, kwargs or {})

    return Mode()


def logging(library, log):
    def handle(func, args, kwargs):
        log.append((func, args, kwargs))
        return func(*args, **kwargs)

    return mode_of(library, handle)


def same_operator(func, library):
    return getattr(getattr(library.ops.aten, func._opname), func._overloadname)


def is_second_form(sample):
    return sample.name.startswith("Tensor.") and hasattr(torch, sample.name[7:])


def samples(condition):
    chosen = [each for each in SAMPLES if not is_second_form(each) and condition(each)]
    return pytest.mark.parametrize("sample", chosen, ids=str)


def outcome(sample):
    arguments = sample.build(requires_grad=True)
    leaves = [x for x in tensors_in(arguments) if x.requires_grad]
    args, kwargs = torch.utils._pytree.tree_map_only(
        torch.Tensor, lambda x: x.clone() if x.requires_grad else x, arguments
    )
    yield
    torch.manual_seed(0)
    result = sample.function(*args, **kwargs)
    yield
    results = tensors_in(result) + tensors_in(args)
    followed = [x for x in results if x.requires_grad]
    seeds = [torch.randn_like(x) for x in followed]
    grads = torch.autograd.grad(followed, leaves, seeds, materialize_grads=True) if leaves else ()
    sharing = [torch._C._shares_storage(x, y) for x in tensors_in(result) for y in tensors_in(args)]
    yield (type(result), sharing), result if type(result) in (int, float, bool) else results, grads


@samples(lambda sample: not (sample.bookkeeping or sample.uninitialized))
def test_a_mode_that_passes_calls_on_changes_nothing(sample):
    *_, expected = outcome(sample)
    steps = outcome(sample)
    next(steps)
    with BaseTorchDispatchMode():
        next(steps)
    found = next(steps)
    assert found[0] == expected[0]
    assert_close(found[1:], expected[1:], equal_nan=True)


def is_repeatable(func):
    is_random = any(tag.name == "nondeterministic_seeded" for tag in func.tags)
    # Factorisations have a choice of signs.
    has_choice = any(name in func._opname for name in ("svd", "eig", "qr", "lstsq", "ldl"))
    # PyTorch approximates these gradients, and its operator gives a dtype as a number.
    differs = func._opname in ("_standard_gamma_grad", "_dirichlet_grad", "promote_types")
    is_unset = "empty" in func._opname or "resize" in func._opname
    return not (is_random or has_choice or differs or is_unset)


def assert_same_results(ours, theirs):
    theirs = from_pytorch(theirs)
    assert isinstance(ours, list) == isinstance(theirs, list)
    assert_close(ours, theirs, equal_nan=True, rtol=1e-5, atol=1e-6)


@samples(lambda sample: not sample.bookkeeping)
def test_pytorch_computes_the_same_from_the_calls_that_are_shown(sample):
    def handle(func, args, kwargs):
        if func.namespace != "aten" or not is_repeatable(func):
            return func(*args, **kwargs)
        their_args, their_kwargs = to_pytorch((args, kwargs))
        ours = func(*args, **kwargs)
        if "strided" not in func._opname:
            assert_same_results(ours, same_operator(func, pytorch())(*their_args, **their_kwargs))
        return ours

    args, kwargs = sample.build()
    with mode_of(torch, handle):
        sample.function(*args, **kwargs)


@samples(has_counterpart)
def test_the_calls_that_pytorch_shows_give_its_results_or_are_refused(sample):
    def handle(func, args, kwargs):
        ours = same_operator(func, torch)
        if ours.function is None or not is_repeatable(func) or "strided" in func._opname:
            return func(*args, **kwargs)
        with pytorch()._C._DisableTorchDispatch():
            our_args, our_kwargs = from_pytorch((args, kwargs))
        theirs = func(*args, **kwargs)
        assert_same_results(ours(*our_args, **our_kwargs), theirs)
        return theirs

    args, kwargs = to_pytorch(sample.build())
    try:
        counterpart(sample)(*args, **kwargs)
    except (RuntimeError, TypeError):
        pytest.skip("PyTorch does not take this call")
    args, kwargs = to_pytorch(sample.build())
    with mode_of(pytorch(), handle):
        counterpart(sample)(*args, **kwargs)


EXPRESSIONS = """
    x + 1; 1 + x; 1 - x; x * x; x / 2; x.add(x, alpha=2); x.add_(1); x ** 2; x > 0; -x; x.relu();
    torch.add(x, x, out=x); x.div(x, rounding_mode="floor"); x.clamp(0); x.square(); x.sum();
    x.sum(0); x.mean((0, 1), keepdim=True); x.var(); x.max(); x.max(1); x.any(); x.any(0); x.sort();
    x.softmax(0); x.double(); x.float(); x.t().contiguous(); x.contiguous(); x.clone(); x.detach();
    x.view(-1); x.reshape(3, 2); x.t().reshape(-1); x.flatten(); x.squeeze(); x.squeeze(0); x.T;
    x.mT; x.expand(4, 2, 3); x.narrow(1, -2, 1); x.chunk(2); x.split([1, 1]); x.unbind(); x[0];
    x[:]; x[...]; x[:, 1:]; x[None]; x[:, i]; x[[0]]; x[x > 0]; x.__setitem__(0, x[1]); bool(i);
    x.__setitem__((slice(None), i), 1.0); x.tolist(); x.copy_(x); x.fill_(1); torch.cat([x, x]);
    torch.stack([x, x], 1); x.index_select(1, i); torch.tensor([1.0]); x @ x.t(); x @ x[0];
    F.linear(x, x); F.linear(x, x, x[:, 0]); F.linear(image, image[0, 0], image[0, 0, 0]);
    F.conv2d(image, image); F.max_pool2d(image, 2); F.avg_pool2d(image, 2); F.layer_norm(x, (3,));
    F.mse_loss(x, x); F.embedding(i, x); F.cross_entropy(x[:1], i); F.gelu(x); F.dropout(x);
    F.pad(x, (1, 1), "reflect"); torch.where(x > 0, x, x); x.masked_fill(x > 0, 1.5)
"""


@pytest.mark.parametrize("expression", [each.strip() for each in EXPRESSIONS.split(";")])
def test_common_calls_are_shown_as_pytorch_shows_them(expression):
    def shown(library):
        names = {"torch": library, "F": library.nn.functional, "i": library.tensor([0])}
        names |= {"x": library.ones(2, 3), "image": library.ones(1, 1, 4, 4)}
        with logging(library, log := []):
            eval(expression, names)
        describe = library.utils._pytree.tree_map_only
        calls = describe(library.Tensor, lambda x: tuple(x.shape), log)
        # PyTorch spells out some options of new tensors, and divides by a `Scalar` in dropout.
        return [
            (
                func.overloadpacket.__name__ if "dropout" in expression else str(func),
                args,
                {
                    key: str(value).rpartition(".")[2]
                    for key, value in kwargs.items()
                    if key not in ("pin_memory", "memory_format")
                },
            )
            for func, args, kwargs in calls
        ]

    assert shown(rushlight) == shown(pytorch())


@pytest.mark.parametrize(
    "change",
    [
        lambda func, args: func(*args).round(),
        lambda func, args: func(*args).round_(),
        lambda func, args: func(*(x.round() for x in args)),
        lambda func, args: args[0] + 5,
    ],
)
@pytest.mark.parametrize("name", ["mul", "mm"])
def test_a_changed_result_has_the_derivative_of_the_operator_that_was_shown(change, name):
    def run(library):
        x = library.tensor([[0.3, 1.4], [2.2, -0.7]], requires_grad=True)
        with mode_of(library, lambda func, args, kwargs: change(func, args)):
            result = getattr(x, name)(x)
        return result, library.autograd.grad(result.sum(), x)

    assert_close(run(rushlight), from_pytorch(run(pytorch())))


def test_modes_stack_on_their_own_thread_and_beneath_autocast():
    x, outer, inner = torch.ones(2, 2), [], []
    with logging(torch, outer), torch.autocast("cpu"), logging(torch, inner):
        x @ x[:]
        thread = threading.Thread(target=x.neg)
        thread.start()
        thread.join()
    expected = [aten.slice.Tensor, aten._to_copy.default, aten._to_copy.default, aten.mm.default]
    assert [call[0] for call in outer] == [call[0] for call in inner] == expected


def test_backward_shows_products_and_python_derivatives():
    x = torch.ones(2, 2, requires_grad=True)
    with logging(torch, log := []):
        (x @ x).sum().backward()
    assert [call[0] for call in log].count(aten.mm.default) == 3
    assert x.grad.tolist() == [[4, 4], [4, 4]]


def test_a_checkpoint_is_recomputed_after_its_mode_has_ended():
    x = torch.randn(1, 1, 3, 2, requires_grad=True)
    attend = torch.nn.functional.scaled_dot_product_attention
    with BaseTorchDispatchMode():
        result = checkpoint(attend, x, x, x, use_reentrant=False)
    assert_close(*(torch.autograd.grad(y.sum(), x) for y in (result, attend(x, x, x))))


def test_an_operation_that_aten_lacks_has_a_namespace_of_its_own():
    x = torch.ones(2)
    with logging(torch, log := []):
        torch._C._log1mexp(-x)
    assert log[-1][0] is torch.ops.rushlight.log1mexp.default
    assert [argument.name for argument in log[-1][0]._schema.arguments] == ["input"]


def test_a_mode_without_the_method_is_refused():
    with pytest.raises(NotImplementedError, match="__torch_dispatch__"), TorchDispatchMode():
        torch.ones(1)


def test_every_schema_reads_as_pytorchs():
    def described(func):
        return str(func), repr(func), func.name(), func.is_view, str(func._schema), [
            (each.name, str(each.type), each.default_value, each.kwarg_only,
             each.alias_info and each.alias_info.is_write)
            for each in func._schema.arguments
        ]  # fmt: skip

    for name in aten:
        for func in getattr(aten, name).op_overloads():
            assert described(func) == described(same_operator(func, pytorch()))


def test_a_packet_chooses_its_overload():
    x = torch.arange(6.0).view(2, 3)
    assert aten.sum(x).item() == 15
    assert aten.sum(self=x, dim=[0]).tolist() == aten.sum(x, 0).tolist() == [3, 5, 7]
    assert aten.add(x, 1, alpha=2).equal(x + 2)
    values, indices = torch.empty(0), torch.empty(0, dtype=torch.int64)
    aten.max(x, 1, max=values, max_values=indices)
    assert (values.tolist(), indices.tolist()) == ([2, 5], [2, 2])
    with pytest.raises(RuntimeError, match="failed to match any schema"):
        aten.sum("x")
    with pytest.raises(NotImplementedError, match=r"aten\.cudnn_grid_sampler"):
        aten.cudnn_grid_sampler(x, x)
    assert not hasattr(aten, "no_such_operator")
    assert not hasattr(aten.add, "no_such_overload")


def test_operators_are_copied_and_pickled_as_themselves():
    for each in (aten.add, aten.add.Tensor):
        assert pickle.loads(pickle.dumps(each)) is copy.deepcopy(each) is each


def test_a_binary_of_operators_is_refused():
    with pytest.raises(OSError, match="libtorch"):
        torch.ops.load_library("operators.so")


def test_sparse_and_lazy_tensors_work_under_a_mode():
    matrix, dense = torch.eye(2).to_sparse(), torch.ones(3, 2, 1, requires_grad=True)
    with BaseTorchDispatchMode():
        (matrix @ dense).sum().backward()
        layer = torch.nn.LazyLinear(2).double()
    assert dense.grad.flatten().tolist() == [1] * 6
    assert layer.weight.dtype is torch.float64

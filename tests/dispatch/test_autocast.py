import pickle
import threading
from operator import attrgetter

import pytest
from support.operations import SAMPLES
from support.operations.oracle import (
    counterpart,
    from_pytorch,
    has_counterpart,
    pytorch,
    to_pytorch,
)

import rushlight
import rushlight as torch
from rushlight import nn
from rushlight.utils._pytree import tree_leaves, tree_map_only
from rushlight.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore")
BRAIN, HALF, SINGLE = torch.bfloat16, torch.float16, torch.float32


def dtypes_of(library, result):
    leaves = library.utils._pytree.tree_leaves(result)
    return [str(x.dtype).rpartition(".")[2] for x in leaves if isinstance(x, library.Tensor)]


def narrowed(arguments, dtype, count):
    """The first `count` float32 tensors in `dtype`, as an earlier product would leave them."""
    chosen = [x for x in tree_leaves(arguments) if getattr(x, "dtype", None) is SINGLE][:count]
    return tree_map_only(
        torch.Tensor, lambda x: x.to(dtype) if any(x is y for y in chosen) else x, arguments
    )


def outcome(library, function, arguments, dtype, enabled=True):
    args, kwargs = arguments
    try:
        with library.autocast("cpu", dtype, enabled):
            return dtypes_of(library, function(*args, **kwargs))
    except (RuntimeError, ValueError, TypeError) as error:
        return error


def is_compared(sample):
    is_second_form = sample.name.startswith("Tensor.") and hasattr(
        torch, sample.name[7:].strip("_")
    )
    # PyTorch narrows the product inside its `pinv`, which takes no narrow input.
    return has_counterpart(sample) and not is_second_form and sample.name != "linalg.pinv"


def test_a_pseudoinverse_keeps_its_precision():
    matrix = torch.randn(3, 2)
    assert torch.autocast("cpu")(torch.linalg.pinv)(matrix).equal(torch.linalg.pinv(matrix))


@pytest.mark.parametrize("sample", list(filter(is_compared, SAMPLES)), ids=str)
def test_results_have_pytorchs_dtypes(sample):
    function = counterpart(sample)
    for dtype, count in [(BRAIN, 0), (BRAIN, 1), (HALF, 99)]:

        def arguments(dtype=dtype, count=count):
            return narrowed(sample.build(SINGLE), dtype, count)

        theirs = outcome(pytorch(), function, to_pytorch(arguments()), to_pytorch(dtype))
        if isinstance(theirs, Exception):
            continue
        ours = outcome(torch, sample.function, arguments(), dtype)
        if ours != theirs:
            # Then the operation must have no policy in either, and differ without autocast too.
            assert (repr(ours), theirs) == (
                repr(outcome(torch, sample.function, arguments(), dtype, False)),
                outcome(pytorch(), function, to_pytorch(arguments()), to_pytorch(dtype), False),
            ), (dtype, count, ours, theirs)


@pytest.mark.parametrize(
    "expression",
    [
        "[torch.einsum(e, x, x) for e in ('ij,ij', 'ij,ij->ij', 'ij,kl->ik', '...j,...j->j')]",
        "[torch.tensordot(x, x, count) for count in range(3)]",
        "torch.inner(x[0], x[0]), torch.inner(x[0, 0], x), torch.inner(x, x[0])",
        "torch.mm(x, x, out=x.clone()), x.clone().addmm_(x, x), x.double() @ x.double()",
        "x.to('meta') @ x.to('meta'), x.long() @ x.long(), x.half() @ x",
        "x.bfloat16().index_copy(0, torch.tensor([1, 0]), x), torch.cat([x @ x, x])",
        "torch.vmap(torch.nn.functional.mse_loss)(x.bfloat16(), x.bfloat16())",
    ],
)
def test_policies_that_depend_on_the_arguments(expression):
    def run(library):
        with library.autocast("cpu"):
            return dtypes_of(library, eval(expression, {"torch": library, "x": library.eye(2)}))

    assert run(rushlight) == run(pytorch())


LAYERS = [
    "nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.GELU(), nn.Linear(4, 2))",
    "nn.Sequential(nn.Conv1d(3, 4, 2), nn.BatchNorm1d(4), nn.PReLU(), nn.GroupNorm(2, 4))",
    "nn.Sequential(nn.Linear(4, 4), nn.RMSNorm(4), nn.InstanceNorm1d(3, affine=True))",
    "nn.TransformerEncoderLayer(4, 2, 8, dropout=0.0)",
    "nn.RNN(4, 3)", "nn.GRU(4, 3, 2)", "nn.LSTM(4, 3, bidirectional=True)",
]  # fmt: skip


@pytest.mark.parametrize("layer", LAYERS)
def test_layers_train_as_in_pytorch(layer):
    def run(library):
        library.manual_seed(0)
        model, x = eval(layer, {"nn": library.nn}), library.randn(2, 3, 4)
        with library.autocast("cpu"):
            result = library.utils._pytree.tree_leaves(model(x))[0]
        (result * library.randn(result.shape)).sum().backward()
        return [result, *(weight.grad for weight in model.parameters())]

    for ours, theirs in zip(run(rushlight), from_pytorch(run(pytorch())), strict=True):
        torch.testing.assert_close(
            ours, theirs, rtol=0.05, atol=0.05 * (1 + theirs.abs().max().item())
        )


def product_dtype():
    return (torch.eye(2) @ torch.eye(2)).dtype


def test_regions_nest_and_restore():
    with torch.autocast("cpu", HALF):
        with torch.autocast("cpu", enabled=False):
            assert (product_dtype(), torch.is_autocast_enabled("cpu")) == (SINGLE, False)
            assert not torch._C._handlers()
            with torch.autocast("cpu"):
                assert product_dtype() is HALF
        with pytest.raises(KeyError), torch.autocast("cpu", BRAIN):
            assert product_dtype() is torch.get_autocast_dtype("cpu") is BRAIN
            raise KeyError
        with torch.autocast("cuda", enabled=False):
            assert (product_dtype(), torch.is_autocast_enabled()) == (HALF, False)
    assert (product_dtype(), torch.get_autocast_dtype("cpu")) == (SINGLE, BRAIN)
    assert not torch._C._handlers()


def test_a_decorator_and_the_setters():
    assert torch.autocast("cpu", HALF)(product_dtype)() is HALF
    assert pickle.loads(pickle.dumps(torch.cpu.amp.autocast()))(product_dtype)() is BRAIN
    torch.set_autocast_enabled("cpu", True)
    try:
        assert product_dtype() is BRAIN
    finally:
        torch.set_autocast_enabled("cpu", False)
    assert product_dtype() is SINGLE
    with pytest.warns(UserWarning, match="disabling"), torch.autocast("cpu", torch.float64):
        assert product_dtype() is SINGLE


def test_each_thread_has_its_own_settings():
    seen = []
    with torch.autocast("cpu", HALF):
        thread = threading.Thread(
            target=lambda: seen.extend([product_dtype(), torch.get_autocast_dtype("cpu")])
        )
        thread.start()
        thread.join()
    assert seen == [SINGLE, BRAIN]


@pytest.mark.parametrize("caches", [True, False])
def test_a_weight_is_cast_once_in_a_region(caches):
    weight, x = torch.eye(2, requires_grad=True), torch.eye(2)

    def cast():
        return (weight @ x).grad_fn.next_functions[0][0]

    with torch.autocast("cpu", cache_enabled=caches):
        first = cast()
        assert (cast() is first) == caches == torch.is_autocast_cache_enabled()
    with torch.autocast("cpu"):
        assert cast() is not first


def test_a_cached_cast_follows_writes_and_the_grad_mode():
    weight, x = torch.eye(2, requires_grad=True), torch.eye(2)
    with torch.autocast("cpu"):
        with torch.no_grad():
            weight @ x
        (weight @ x).sum().backward()
        torch.optim.SGD([weight], lr=1).step()
        assert (weight @ x).tolist() == [[0, -1], [-1, 0]]


@pytest.mark.parametrize(("cast_inputs", "inside"), [(None, BRAIN), (SINGLE, SINGLE)])
def test_a_function_runs_backward_as_it_ran_forward(cast_inputs, inside):
    seen = []

    class Square(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs)
        def forward(ctx, x):
            seen.append((x.dtype, product_dtype()))
            return x @ x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            seen.append((grad.dtype, product_dtype()))
            return grad

    with torch.autocast("cpu"):
        result = Square.apply(torch.eye(2, dtype=BRAIN, requires_grad=True))
    result.sum().backward()
    assert seen == [(inside, inside)] * 2


@pytest.mark.parametrize("reentrant", [True, False])
def test_a_checkpoint_is_recomputed_with_the_same_casts(reentrant):
    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
    x = torch.randn(2, 3, requires_grad=True)
    with torch.autocast("cpu"):
        plain = model(x)
    with torch.autocast("cpu"):
        thrifty = checkpoint(model, x, use_reentrant=reentrant)
    expected = torch.autograd.grad(plain.sum(), [x, *model.parameters()])
    thrifty.sum().backward()
    found = list(map(attrgetter("grad"), [x, *model.parameters()]))
    torch.testing.assert_close(found, list(expected), rtol=0, atol=0)

import copy
import functools
import importlib
import io

import pytest
from support.operations import SAMPLES, tensors_in
from support.operations.oracle import from_pytorch, pytorch

import rushlight
import rushlight as torch
from rushlight.testing import assert_close
from rushlight.utils._pytree import tree_map_only

pytestmark = pytest.mark.filterwarnings("ignore")
aten = torch.ops.aten


@functools.cache
def wrapper_class(library):
    """A wrapper that passes every call on."""
    helpers = importlib.import_module(f"{library.__name__}.utils._python_dispatch")
    tree_map_only = library.utils._pytree.tree_map_only

    class Wrapped(library.Tensor):
        def __new__(cls, inner):
            geometry = inner.shape, inner.stride(), inner.storage_offset()
            self = library.Tensor._make_wrapper_subclass(cls, *geometry, dtype=inner.dtype)
            self.inner = inner
            return self

        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            inner_args, inner_kwargs = tree_map_only(cls, lambda x: x.inner, (args, kwargs))
            result = tree_map_only(library.Tensor, cls, func(*inner_args, **inner_kwargs))
            return helpers.return_and_correct_aliasing(func, args, kwargs, result)

    return Wrapped


Wrapped = wrapper_class(rushlight)
Wrapped.__qualname__ = "Wrapped"


def unwrapped(value):
    return tree_map_only(Wrapped, lambda x: x.inner, value)


def wrapped_leaf(tensor):
    return Wrapped(tensor.detach()).requires_grad_(tensor.requires_grad)


def outcome(sample, make_leaf):
    arguments = tree_map_only(torch.Tensor, make_leaf, sample.build(requires_grad=True))
    leaves = [x for x in tensors_in(arguments) if x.requires_grad]
    args, kwargs = tree_map_only(
        torch.Tensor, lambda x: x.clone() if x.requires_grad else x, arguments
    )
    torch.manual_seed(0)
    result = sample.function(*args, **kwargs)
    results = tensors_in(result) + tensors_in(args)
    torch.manual_seed(0)
    weighted = [
        (x, torch.randn(x.shape, dtype=x.dtype))
        for x in results
        if x.is_floating_point() or x.is_complex()
    ]
    followed, seeds = (
        [x for x, _ in weighted if x.requires_grad],
        [w for x, w in weighted if x.requires_grad],
    )
    grads = torch.autograd.grad(followed, leaves, seeds, materialize_grads=True) if leaves else ()
    return unwrapped((result if type(result) in (int, float, bool) else results, grads))


def is_checked(sample):
    is_second_form = sample.name.startswith("Tensor.") and hasattr(torch, sample.name[7:])
    return not (sample.bookkeeping or sample.uninitialized or sample.reads_data or is_second_form)


@pytest.mark.parametrize("sample", list(filter(is_checked, SAMPLES)), ids=str)
def test_a_wrapper_gets_a_plain_tensors_values_and_gradients_or_a_refusal(sample):
    expected = outcome(sample, lambda x: x)
    try:
        found = outcome(sample, wrapped_leaf)
    except NotImplementedError as error:
        assert "write to a view" in str(error) or "draws numbers" in str(error)
    else:
        assert_close(found, expected, equal_nan=True)


@pytest.mark.parametrize(
    "expression",
    [
        "(x * x).sum()",
        "x.sum()",
        "(x.exp() / (x + 3)).mean()",
        "torch.nn.functional.linear(x, x, x[:, 0]).relu().sum()",
        "(x.softmax(0) * x[0]).tanh().sum()",
        "x.clone().mul_(x).sigmoid_().sum()",
        "torch.autograd.grad((x.tanh() * x).sum(), x, create_graph=True)[0].sum()",
        "torch.utils.checkpoint.checkpoint(lambda y: y.exp() * y, x, use_reentrant=False).sum()",
    ],
)
def test_the_gradient_is_pytorchs_and_of_the_same_class(expression):
    def gradient(library):
        importlib.import_module(f"{library.__name__}.utils.checkpoint")
        cls = wrapper_class(library)
        x = cls(library.tensor([[0.5, -1.0], [2.0, 0.25]])).requires_grad_()
        for _ in range(2):
            eval(expression, {"torch": library, "x": x}).backward()
        assert type(x.grad) is cls
        assert not x.inner.requires_grad
        return x.grad.inner

    assert_close(gradient(rushlight), from_pytorch(gradient(pytorch())))


def test_the_gradient_is_the_operators_whatever_the_subclass_computes():
    class Rounded(torch.Tensor):
        def __new__(cls, values):
            self = torch.Tensor._make_wrapper_subclass(cls, values.shape)
            self.values_ = values
            return self

        @classmethod
        def __torch_dispatch__(cls, func, types, args, kwargs):
            if func is aten.t.default:
                return cls(args[0].values_.t())
            assert func is aten.mm.default
            return args[0].round() @ args[1].values_

    x = torch.full((1, 2), 0.3, requires_grad=True)
    result = torch.nn.functional.linear(x, Rounded(torch.tensor([[2.0, 3.0]])))
    result.backward()
    assert (result.item(), x.grad.tolist()) == (0, [[2, 3]])


def test_a_plain_tensor_gets_its_gradient_through_a_wrapper():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    (x.sin() * Wrapped(torch.tensor([3.0, 4.0]))).sum().backward()
    assert_close(x.grad, x.cos() * torch.tensor([3.0, 4.0]))


def test_writes_that_autograd_would_miss_are_refused():
    x = Wrapped(torch.ones(2, 2)).requires_grad_()
    y = x.clone()
    row = y[0]
    with pytest.raises(NotImplementedError, match="write to a view"):
        row.mul_(2)
    square = row * row
    y.mul_(x)
    with pytest.raises(NotImplementedError, match="write to a view"):
        row.sum()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        square.sum().backward()
    with pytest.raises(RuntimeError, match="leaf"):
        x.add_(1)


def test_a_module_of_wrappers_is_trained_converted_copied_and_saved():
    torch.manual_seed(0)
    plain, x = torch.nn.Linear(3, 2), torch.randn(4, 3)
    layer = copy.deepcopy(plain)
    layer.weight = torch.nn.Parameter(Wrapped(plain.weight.detach().clone()))
    for model in (plain, layer):
        optimizer = torch.optim.Adam(model.double().parameters())
        model(x.double()).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
    torch.save(layer.state_dict(), file := io.BytesIO())
    with torch.serialization.safe_globals([Wrapped]):
        loaded = torch.load(io.BytesIO(file.getvalue()))["weight"]
    for weight in (layer.weight, copy.deepcopy(layer).weight, loaded):
        assert_close(weight.inner, plain.weight.detach())
        assert (weight.inner is layer.weight.inner) == (weight is layer.weight)


def test_a_wrapper_prints_its_values_and_refuses_to_expose_memory():
    x = Wrapped(torch.tensor([1.0, 2.0]))
    assert (repr(x), x.device.type, x[1].item()) == ("Wrapped([1., 2.])", "cpu", 2)
    assert x.tolist() == x.numpy(force=True).tolist() == [1, 2]
    with pytest.raises(RuntimeError, match="not supported for tensor subclasses"):
        x.numpy()
    with pytest.raises(TypeError, match="must define __torch_dispatch__"):
        torch.Tensor._make_wrapper_subclass(torch.Tensor, (2,))


def test_a_subclass_with_memory_sees_its_calls():
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            seen.append((func, types))
            return super().__torch_dispatch__(func, types, args, kwargs)

    x = torch.Tensor._make_subclass(Watched, torch.tensor([1.0, 2.0]), True)
    result = x * x
    assert (type(result), result.tolist()) == (torch.Tensor, [1, 4])
    assert seen == [(aten.mul.Tensor, (Watched,))]
    result.sum().backward()
    assert x.grad.tolist() == [2, 4]


def test_the_most_derived_class_is_asked_first_and_may_decline():
    asked = []

    class Declining(Wrapped):
        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            asked.append(types)
            return NotImplemented

    x = torch.ones(1)
    assert torch.add(Wrapped(x), Declining(x)).inner.item() == 2
    assert asked == [(Declining, Wrapped)]
    with pytest.raises(TypeError, match="Multiple dispatch failed"):
        Declining(x).neg()


def test_transforms_autocast_and_modes_come_before_a_subclass():
    x = Wrapped(torch.ones(3, 2, 2))
    with torch.autocast("cpu"), torch.utils.flop_counter.FlopCounterMode(display=False) as counter:
        result = torch.vmap(torch.mm)(x, x)
    assert (result.inner.dtype, result.inner.unique().tolist()) == (torch.bfloat16, [2])
    assert counter.get_total_flops() == 48

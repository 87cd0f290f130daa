import numpy as np
import pytest

import rushlight as torch
from rushlight.overrides import (
    TorchFunctionMode,
    has_torch_function,
    resolve_name,
    wrap_torch_function,
)


class Plain(torch.Tensor):
    pass


class Child(Plain):
    pass


class Unrelated(torch.Tensor):
    pass


class LookAlike:
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return NotImplemented if func.__name__ == "sub" else (func, args, kwargs)

    def __rsub__(self, other):
        return "reflected"


class Logging(TorchFunctionMode):
    def __init__(self):
        self.seen = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.seen.append(func)
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: x + 1,
        lambda x: 1 - x,
        lambda x: 2**x,
        lambda x: np.float32(2) * x,
        lambda x: -x,
        lambda x: x @ x,
        lambda x: x[0],
        lambda x: torch.ones(2, 2)[x > 1],
        lambda x: x.T,
        lambda x: x.data,
        lambda x: torch.cat([torch.ones(2, 2), x]),
        lambda x: torch.add(torch.ones(2), other=x),
        lambda x: x.max(0).values,
        lambda x: next(iter(x)),
        lambda x: x.clone().add_(1),
        lambda x: torch.msort(x),
    ],
)
def test_results_keep_the_subclass_and_the_values(operation):
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    result = operation(x.as_subclass(Plain))
    assert type(result) is Plain and result.tolist() == operation(x).tolist()


def test_the_most_derived_class_wins_and_unrelated_ones_do_not_mix():
    x = torch.ones(1)
    assert type(x.as_subclass(Plain) + x.as_subclass(Child)) is Child
    with pytest.raises(TypeError, match="no implementation found"):
        torch.add(x.as_subclass(Plain), x.as_subclass(Unrelated))


def test_gradients_pass_through_subclasses():
    x = torch.ones(2, requires_grad=True)
    (x.as_subclass(Plain) * 3).sum().backward()
    assert x.grad.tolist() == [3, 3]


def test_objects_that_are_not_tensors_take_over_calls():
    x, other = torch.ones(1), LookAlike()
    assert torch.add(x, other, alpha=2) == (torch.add, (x, other), {"alpha": 2})
    assert torch.stack([other, other])[0] is torch.stack
    assert (x * other)[0] is torch.Tensor.mul
    assert x - other == "reflected"


def test_disabling_gives_plain_results():
    x = torch.ones(1).as_subclass(Plain)
    with torch._C.DisableTorchFunctionSubclass():
        assert type(x + 1) is torch.Tensor and not has_torch_function([x])
    assert type(torch.tensor(x)) is torch.Tensor
    assert has_torch_function([x]) and not has_torch_function([torch.ones(1), 2])


def test_modes_see_each_call_once_from_the_innermost_out():
    with Logging() as outer:
        x = torch.ones(2)
        with Logging() as inner:
            total = (x + 1)[0]
    assert inner.seen == [torch.Tensor.add, torch.Tensor.__getitem__]
    assert outer.seen == [torch.ones, *inner.seen] and total.item() == 2
    assert [resolve_name(f) for f in outer.seen[:2]] == ["torch.ones", "torch.Tensor.add"]


def test_a_function_of_your_own_can_be_overridden():
    @wrap_torch_function(lambda x: [x])
    def double(x):
        return x * 2

    assert double(3) == 6 and double(LookAlike())[0] is double


@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "//", "%", "**", "@", "<", "=="])
@pytest.mark.parametrize(
    "dtypes", [("float32", "float64"), ("int32", "int64"), ("int64", "float32")]
)
def test_arrays_are_operands_on_either_side(operator, dtypes):
    own, array = np.array([3, 2], dtypes[0]), np.array([2, 5], dtypes[1])[::-1]
    for formula in (f"x {operator} array", f"array {operator} x"):
        result = eval(formula, {"x": torch.from_numpy(own), "array": array})
        expected = np.asarray(eval(formula, {"x": own, "array": array}))
        np.testing.assert_array_equal(result.numpy(), expected, strict=True)


def test_other_operands_get_not_implemented():
    x = torch.ones(1)
    assert (x == "text") is False
    for operand in ([1], None):
        with pytest.raises(TypeError):
            x + operand

"""The shared parser."""

import numpy as np
import pytest

import rushlight as torch


def test_keywords_need_not_be_interned_and_may_be_numpys():
    x = torch.ones(2, 3)
    assert x.sum(**{"".join(["d", "im"]): 0}).shape == (3,)
    assert x.sum(axis=1, **{"".join(["keep", "dims"]): True}).shape == (2, 1)


def test_shapes_may_be_spread_or_hold_other_integers():
    for size in [(2, 3), ((2, 3),), ([2, np.int8(3)],), (torch.tensor(2), 3)]:
        assert torch.zeros(*size).shape == (2, 3)
    assert torch.ones([1] * 64).dim() == 64
    with pytest.raises(RuntimeError, match="at most 64"):
        torch.ones([1] * 300)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.select(0), "missing required argument 'index'"),
        (lambda x: x.select(0, 0, 0), "at most 3 positional"),
        (lambda x: x.select(0, 0, dim=0), "multiple values for argument 'dim'"),
        (lambda x: x.select(0, 0, size=1), "unexpected keyword argument 'size'"),
        (lambda x: x.select(0, 1.5), "'index' must be int, not float"),
        (lambda x: x.select(True, 0), "'dim' must be int, not bool"),
        (lambda x: x.add("1"), r"invalid combination of arguments: got \(str\)"),
        (lambda x: x + None, "unsupported operand"),
    ],
)
def test_a_mismatch_says_what_is_wrong(call, message):
    with pytest.raises(TypeError, match=message):
        call(torch.ones(2))


def test_an_index_that_empties_its_list_does_no_harm():
    class Destructive:
        def __index__(self):
            size.clear()
            return 2

    size = [Destructive(), 3]
    assert torch.zeros(size).shape == (2, 3)


def test_meta_tensors_have_shapes_and_gradients_but_no_data():
    x = torch.empty(2**20, 2**20, device="meta", requires_grad=True)
    (x.t() * 2).sum().backward()
    assert x.grad.is_meta and x.grad.shape == x.shape
    with pytest.raises(RuntimeError):
        x[0, 0].item()
    with pytest.raises(RuntimeError, match="same device"):
        x[0, :2] + torch.ones(2)


def test_subtraction_refuses_a_bool_tensor_on_either_side():
    mask, x = torch.tensor([True]), torch.ones(1)
    for subtract in (lambda: 1 - mask, lambda: x - mask, lambda: mask.sub(x, alpha=2)):
        with pytest.raises(RuntimeError, match="bool"):
            subtract()


def test_a_parameter_named_from_can_be_given_by_keyword():
    assert torch.empty(3).uniform_(**{"from": 2, "to": 2}).tolist() == [2, 2, 2]

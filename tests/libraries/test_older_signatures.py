"""Scale factors passed by position, as optimizers written for PyTorch 1.4 pass them."""

import pytest

import rushlight as torch

MATRIX, BATCH = (2, 2), (1, 2, 2)
PRODUCTS = {
    "addmm": (MATRIX, MATRIX, MATRIX),
    "addmv": ((2,), MATRIX, (2,)),
    "addbmm": (MATRIX, BATCH, BATCH),
    "baddbmm": (BATCH, BATCH, BATCH),
}


def filled(*shapes):
    return [torch.full(shape, value) for shape, value in zip(shapes, (1.0, 6.0, 2.0), strict=False)]


def check(expected, function, *args):
    with pytest.warns(UserWarning, match="by keyword") as caught:
        result = function(*args)
    assert caught[0].filename == __file__
    assert result.unique().tolist() == [expected]
    return result


@pytest.mark.parametrize("factor", [3, 3.0, torch.tensor(3.0)])
@pytest.mark.parametrize(
    ("name", "count", "expected"),
    [("add", 2, 19), ("sub", 2, -17), ("addcmul", 3, 37), ("addcdiv", 3, 10)],
)
def test_a_factor_before_the_operands_it_scales(name, count, expected, factor):
    first, *rest = filled(*[MATRIX] * count)
    check(expected, getattr(torch, name), first, factor, *rest)
    check(expected, getattr(first, name), factor, *rest)
    assert check(expected, getattr(first, name + "_"), factor, *rest) is first


@pytest.mark.parametrize("name", PRODUCTS)
def test_beta_and_alpha_of_a_product(name):
    first, *rest = filled(*PRODUCTS[name])
    check(29, getattr(torch, name), 5, first, *rest)
    check(77, getattr(torch, name), 5, first, 3, *rest)
    check(29, getattr(first, name), 5, *rest)
    assert check(77, getattr(first, name + "_"), 5, 3, *rest) is first


def test_a_scaled_number():
    check(7, torch.ones(2).add, 2, 3)


def test_other_mismatches_are_still_refused():
    x = torch.ones(2)
    for call in (lambda: x.add(x, x), lambda: x.add(2, x, alpha=3), lambda: x.add("2", x)):
        with pytest.raises(TypeError):
            call()

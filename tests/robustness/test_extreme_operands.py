"""Sizes, strides and values at which a kernel's own arithmetic would go wrong."""

import math
import signal
import subprocess
import sys

import pytest
from support.isolation import isolated

import rushlight as torch
from rushlight.nn import functional

VIEWS = {
    "diagonal": lambda x: x.diagonal(),
    "slice": lambda x: x.narrow(0, 1, len(x) - 1),
    "select": lambda x: x.select(0, -1),
    "unsqueeze": lambda x: x.unsqueeze(0),
    "expand": lambda x: x.expand(1, *x.shape),
    "real": lambda x: x.real,
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 0), (3, 0)])
@pytest.mark.parametrize("stride", [2**60, 2**62, 2**63 - 1])
def test_a_stride_that_is_never_used_does_not_overflow_into_a_negative_one(view, shape, stride):
    plain = torch.full(shape, 1 + 2j)
    result = view(plain.as_strided(shape, (stride, stride)))
    assert min(*result.stride(), result.storage_offset()) >= 0
    assert torch.equal(result, view(plain))


def test_a_view_as_narrower_elements_refuses_sizes_that_overflow():
    for shape in [(0, 2**60), (0, 2**62), (2**31, 0, 2**31)]:
        with pytest.raises(RuntimeError, match="overflow"):
            torch.empty(shape, dtype=torch.int64).view(torch.uint8)
    with pytest.raises(RuntimeError, match="overflow"):
        torch.view_as_real(torch.empty(0, 2**62, dtype=torch.complex64))
    assert torch.empty(0, 2**62, dtype=torch.int32).view(torch.int64).shape == (0, 2**61)


@isolated
def test_an_average_refuses_a_window_whose_elements_cannot_be_counted():
    for dtype in (torch.int64, torch.float32):
        with pytest.raises(RuntimeError, match="too many elements"):
            functional.avg_pool3d(torch.ones(1, 1, 1, 1, dtype=dtype), 2**22, padding=2**21)


def test_a_product_too_deep_to_finish_runs_until_it_is_stopped():
    script = """
import signal, rushlight
vector = rushlight.tensor([1]).expand(2**58 - 1)
signal.setitimer(signal.ITIMER_REAL, 0.05)
vector @ vector
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == -signal.SIGALRM


@isolated
def test_polygamma_ends_where_its_terms_are_too_far_out_to_differ():
    # Near order / e the terms neither overflow nor vanish.
    order = 10**17
    middle = math.exp(math.lgamma(order + 1) / (order + 1))
    x = torch.tensor([middle + k * math.ulp(middle) for k in range(-200, 200)], dtype=torch.float64)
    values = torch.polygamma(order, x)
    assert (values[0], values[-1]) == (-math.inf, 0)
    assert (values[1:] >= values[:-1]).all()


def test_an_unknown_family_of_polynomials_is_refused():
    for family in (-1, 16, 1e30, math.nan):
        with pytest.raises(RuntimeError, match="no family"):
            torch._C._orthogonal_polynomial(torch.ones(1), 2, family)


def test_any_byte_but_zero_is_true():
    def flags():
        return torch.tensor([2, 0, 255, 1, 4], dtype=torch.uint8).view(torch.bool)

    assert flags().argsort().tolist() == [1, 0, 2, 3, 4]
    assert flags().unique(return_counts=True)[1].tolist() == [1, 4]
    assert flags().unique_consecutive(return_counts=True)[1].tolist() == [1, 1, 3]
    reverse = torch.arange(4, -1, -1)
    assert flags().index_add(0, reverse, flags()).tolist() == [True] * 5
    both = flags().scatter_reduce(0, reverse, flags(), "prod")
    assert both.tolist() == [True, False, True, False, True]


def test_repeat_has_a_gradient_at_the_greatest_rank():
    x = torch.ones([1] * 64, requires_grad=True)
    x.repeat([2] * 3 + [1] * 61).sum().backward()
    assert x.grad.item() == 8


@isolated
def test_einsum_takes_a_great_many_operands():
    count = 1501
    flip = torch.tensor([[0.0, 1.0], [1.0, 0.0]])
    assert torch.equal(torch.einsum(",".join(["ij"] * count) + "->ij", [flip] * count), flip)
    # Each letter but the last two is shared by a matrix, a vector and the next matrix.
    letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    terms = [letters[i : i + 2] for i in range(51)] + list(letters[1:-1])
    operands = [flip] * 51 + [torch.full((2,), 2.0)] * 50
    assert torch.equal(torch.einsum(",".join(terms) + "->aZ", operands), flip * 2.0**50)

"""What operations save for backward, and what their gradients depend on."""

import pytest
from support.operations import SAMPLES, tensors_in

import rushlight as torch
from rushlight.nn import functional as F


def samples(*parts):
    chosen = [s for s in SAMPLES if s.differentiable and any(part in s.name for part in parts)]
    return pytest.mark.parametrize("sample", [s for s in chosen if not s.in_place], ids=str)


def total_and_input(sample):
    args, kwargs = sample.build(requires_grad=True)
    result = tensors_in(sample.function(*args, **kwargs))[0]
    return result.sum(), args[0]


@samples("interpolate", "_resize_", "affine_grid")
def test_a_fixed_linear_map_saves_nothing(sample):
    total, x = total_and_input(sample)
    first, second = (torch.autograd.grad(total, x)[0] for _ in range(2))
    assert torch.equal(first, second)


@samples("interpolate", "_resize_", "affine_grid", "max_pool", "avg_pool")
def test_the_gradient_is_differentiable_in_the_gradient_that_came_in(sample):
    args, kwargs = sample.build(requires_grad=True)
    result = tensors_in(sample.function(*args, **kwargs))[0]
    incoming = torch.ones_like(result, requires_grad=True)
    (gradient,) = torch.autograd.grad(result, args[0], incoming, create_graph=True)
    # These maps are linear about the input, so their slope along it is their value.
    (along_input,) = torch.autograd.grad(gradient, incoming, args[0].detach())
    torch.testing.assert_close(along_input, result.detach())


@samples("max_pool", "avg_pool", "_pad_with_input", "rrelu", "functional.nll_loss")
def test_a_slope_that_is_constant_in_pieces_has_a_derivative_of_zero(sample):
    total, x = total_and_input(sample)
    (slope,) = torch.autograd.grad(total, x, create_graph=True)
    (curvature,) = torch.autograd.grad(slope.square().sum(), x)
    assert slope.any() and not curvature.any()


@pytest.mark.parametrize("add", [torch.scatter_add, torch.index_add])
def test_adding_constants_by_index_saves_no_index(add):
    x, index = torch.ones(3, requires_grad=True), torch.tensor([2, 2])
    total = add(x, 0, index, torch.ones(2)).sum()
    index.zero_()
    total.backward()
    total.backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_the_factors_of_kron_may_be_overwritten_before_backward():
    leaves = [torch.tensor(values, requires_grad=True) for values in ([1.0, 2.0], [3.0, 4.0, 5.0])]
    factors = [leaf.clone() for leaf in leaves]
    total = torch.kron(*factors).sum()
    for factor in factors:
        factor.zero_()
    total.backward()
    assert [leaf.grad.tolist() for leaf in leaves] == [[12, 12], [3, 3, 3]]


def test_the_indices_of_take_along_dim_may_be_overwritten_before_backward():
    x, indices = torch.ones(3, requires_grad=True), torch.tensor([2, 2])
    total = x.take_along_dim(indices, 0).sum()
    indices.zero_()
    total.backward()
    assert x.grad.tolist() == [0, 0, 2]


def test_recorded_and_plain_resizing_give_the_same_bits():
    x = torch.rand(2, 3, 5, 7, generator=torch.Generator().manual_seed(0))
    for mode in ("nearest", "bilinear", "bicubic"):
        recorded = F.interpolate(x.clone().requires_grad_(), (8, 4), mode=mode)
        assert torch.equal(recorded, F.interpolate(x, (8, 4), mode=mode))

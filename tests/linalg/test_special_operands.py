"""Conjugate views and meta tensors, in operations that pass them on to a matrix product."""

import pytest

import rushlight as torch


def test_tensordot_of_conjugate_and_negated_views():
    z = torch.tensor([[1 + 2j, 3j]])
    assert torch.tensordot(z.conj(), z).item() == 14
    assert torch.tensordot(z.conj().imag, z.imag).item() == -13


@pytest.mark.parametrize("dims", [0, 1])
def test_tensordot_of_meta_tensors(dims):
    real = torch.ones(17, 17)
    meta = real.to("meta").requires_grad_()
    result = torch.tensordot(meta, meta, dims)
    assert result.is_meta and result.shape == torch.tensordot(real, real, dims).shape
    assert torch.autograd.grad(result.sum(), meta)[0].shape == meta.shape
    for operands in [(real, meta), (meta, real)]:
        with pytest.raises(RuntimeError, match="same device"):
            torch.tensordot(*operands, dims)


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("adjoint", [False, True])
def test_lu_solve_of_meta_tensors(left, adjoint):
    factors, pivots = torch.linalg.lu_factor(torch.ones(3, 17, 17, device="meta"))
    target = torch.ones(17, 17, device="meta", requires_grad=True)
    result = torch.linalg.lu_solve(factors, pivots, target, left=left, adjoint=adjoint)
    assert result.is_meta and result.shape == (3, 17, 17)

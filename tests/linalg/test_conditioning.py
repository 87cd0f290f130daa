"""Matrices that are nearly singular, or whose entries are very large or very small."""

import mpmath as mp
import pytest

import rushlight as torch
from rushlight import linalg
from rushlight.testing import assert_close

INEXACT = [torch.float32, torch.float64, torch.complex64]


def draw(*shape, dtype=torch.float64, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def rounded_gram_matrices(count, size, dtype):
    """Singular but for rounding, as are the normal equations of a fit to exact data."""
    rows = draw(count, size - 1, size, dtype=dtype)
    return rows.mH @ rows


@pytest.mark.parametrize("dtype", INEXACT, ids=str)
@pytest.mark.parametrize("size", [3, 4, 9, 40])
def test_rounding_alone_makes_no_zero_pivot(size, dtype):
    matrices = rounded_gram_matrices(200, size, dtype)
    factors, pivots, info = linalg.lu_factor_ex(matrices)
    assert not info.any()
    permutation, lower, upper = torch.lu_unpack(factors, pivots)
    tolerance = 8 * size * torch.finfo(dtype).eps
    assert_close(permutation @ lower @ upper, matrices, rtol=tolerance, atol=tolerance)
    assert linalg.solve(matrices, matrices[..., 0] + 1).isfinite().all()
    assert linalg.inv(matrices).isfinite().all()
    assert linalg.det(matrices).ne(0).all()


def test_a_pivot_that_rounding_lost_is_the_exact_one():
    matrix = torch.tensor([[3, 1], [1, 1 / 3]])
    with mp.workprec(100):
        exact = float(mp.det(mp.matrix(matrix.tolist())))
    assert linalg.det(matrix).item() == pytest.approx(exact, rel=1e-6, abs=0)


@pytest.mark.parametrize("dtype", INEXACT, ids=str)
@pytest.mark.parametrize("size", [2, 3, 9])
def test_a_singular_matrix_keeps_its_zero_pivot(size, dtype):
    repeated, blank = draw(2, 50, size, size, dtype=dtype).real.to(dtype)
    repeated[:, -1], blank[:, :, 1] = 2 * repeated[:, 0], 0
    assert linalg.lu_factor_ex(blank).info.eq(2).all()
    # The quotient of two equal pivots may itself be rounded, so that no zero appears.
    is_found = linalg.lu_factor_ex(repeated).info > 0
    assert is_found.sum() > 25
    with pytest.raises(linalg.LinAlgError, match="singular"):
        linalg.inv(repeated[is_found])


@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize("first", [1e30, 1e-30])
def test_a_determinant_in_range_outlives_its_partial_products(first, count):
    matrices = torch.tensor([first, first, 1 / first, 2 / first]).diag().expand(count, 4, 4)
    assert linalg.det(matrices.contiguous()).tolist() == pytest.approx([2] * count)


@pytest.mark.parametrize("scale", [2.0**-50, 2.0**50])
def test_cofactors_in_range_outlive_their_determinant(scale):
    matrix = draw(3, 3, dtype=torch.float32)
    scaled = (matrix * scale).requires_grad_()
    (grad,) = torch.autograd.grad(linalg.det(scaled), scaled)
    assert_close(grad / scale**2, linalg.det(matrix) * linalg.inv(matrix).T)


def polar_factor(matrix):
    left, _, right = linalg.svd(matrix, full_matrices=False)
    return left @ right


# Each with the power of the scale that it follows.
HOMOGENEOUS = {
    "polar_factor": (polar_factor, 0),
    "svdvals": (linalg.svdvals, 1),
    "eigenvectors": (lambda a: linalg.eigh(a[:3] + a[:3].T)[1].square(), 0),
    "qr": (lambda a: linalg.qr(a)[0], 0),
    "pinv": (linalg.pinv, -1),
    "pinv_of_wide": (lambda a: linalg.pinv(a.T), -1),
    "lstsq": (lambda a: linalg.lstsq(a, draw(5, 2, seed=2).to(a.dtype)).solution, -1),
    "inv": (lambda a: linalg.inv(a[:3]), -1),
}


@pytest.mark.parametrize("name", HOMOGENEOUS)
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(("dtype", "reach"), [(torch.float32, 100), (torch.float64, 900)], ids=str)
def test_a_gradient_follows_the_scale_of_its_matrix(name, sign, dtype, reach):
    function, degree = HOMOGENEOUS[name]

    def gradient(matrix):
        result = function(matrix.requires_grad_())
        return torch.autograd.grad(result, matrix, draw(*result.shape, seed=1).to(dtype))[0]

    # As far as the gradient itself stays in range.
    scale, matrix = 2.0 ** (sign * reach // max(1 - degree, 1)), draw(5, 3).to(dtype)
    tolerance = 500 * torch.finfo(dtype).eps
    got = gradient(matrix * scale) / scale ** (degree - 1)
    assert_close(got, gradient(matrix), rtol=tolerance, atol=tolerance)


def test_the_result_of_logdet_may_be_written_before_backward():
    matrix = torch.eye(2).mul(2).requires_grad_()
    matrix.logdet().add_(1).backward()
    assert_close(matrix.grad, torch.eye(2) / 2)

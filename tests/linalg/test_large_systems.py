"""Systems that are solved in large products, and derivatives that reuse their LU factors."""

import numpy as np
import pytest
from support.matrix_checks import layouts
from support.reduction_checks import assert_same_bits_on_any_threads

import rushlight as torch

SIZE = 290


def draw(shape, dtype="float64", seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return parts[0] + 1j * parts[1] if dtype == "complex128" else parts[0]


def needing_pivots(shape, dtype="float64"):
    """Well conditioned, with its large elements off the diagonal."""
    size = shape[-1]
    return draw(shape, dtype) / size + np.random.default_rng(1).permutation(np.eye(size))


def assert_close(got, expected):
    np.testing.assert_allclose(got.numpy(force=True), expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("upper", [False, True])
def test_triangular_solves_with_zeros_in_the_targets(upper):
    triangle = (np.triu if upper else np.tril)(draw((SIZE, SIZE)) / SIZE + np.eye(SIZE))
    dense = draw((SIZE, SIZE), seed=1)
    lone = np.zeros_like(dense)
    lone[[0, SIZE - 1], [70, 200]] = 1
    for target in (dense, np.tril(dense), np.triu(dense), np.tril(dense)[::-1].copy(), lone):
        for matrix in layouts(triangle):
            got = torch.linalg.solve_triangular(matrix, torch.tensor(target), upper=upper)
            assert_close(got, np.linalg.solve(triangle, target))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_inverses_and_adjoint_solves(dtype):
    a, b = needing_pivots((SIZE, SIZE), dtype), draw((SIZE, 131), dtype, 2)
    A, B = torch.tensor(a), torch.tensor(b)
    assert_close(torch.linalg.inv(A), np.linalg.inv(a))
    solution = torch.linalg.lu_solve(*torch.linalg.lu_factor(A), B, adjoint=True)
    assert_close(solution, np.linalg.solve(a.conj().T, b))
    assert_same_bits_on_any_threads(lambda: (torch.linalg.inv(A), torch.linalg.solve(A, B)))


@pytest.mark.parametrize("size", [96, 100])
@pytest.mark.parametrize("upper", [False, True])
def test_cholesky_reads_one_triangle_and_zeroes_the_other(size, upper):
    root = draw((size, size))
    positive = root @ root.T + np.eye(size)
    unread = np.tri(size, k=-1, dtype=bool)
    given = np.where(unread if upper else unread.T, np.nan, positive)
    expected = np.linalg.cholesky(positive, upper=upper)
    for matrix in layouts(given):
        assert_close(torch.linalg.cholesky(matrix, upper=upper), expected)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    "function",
    [
        torch.linalg.det,
        lambda A: (A @ A).logdet(),
        lambda A: sum(torch.linalg.slogdet(A)),
        lambda A: torch.linalg.solve(A, A[0, :, :3].cos()),
        lambda A: torch.linalg.solve(A, A[..., 0].cos()),
        lambda A: torch.linalg.solve(A[0], A[:, :2].cos(), left=False),
        lambda A: torch.linalg.lu_factor(A)[0],
        lambda A: torch.linalg.lu_factor(A[:, :, :65])[0],
        lambda A: torch.linalg.lu_factor(A.mT[:, :65])[0],
    ],
)
def test_two_derivatives_match_differences(function, dtype):
    A = torch.tensor(needing_pivots((2, 70, 70), dtype), requires_grad=True)
    direction = torch.tensor(draw(A.shape, dtype, 3)) / 70
    weights = torch.tensor(draw(function(A).shape, dtype, 4))

    def loss(A):
        return (function(A) * weights).sum().real

    def slope(A, **options):
        return (torch.autograd.grad(loss(A), A, **options)[0] * direction.conj()).sum().real

    def difference(of):
        return (of(A + 1e-5 * direction) - of(A - 1e-5 * direction)).item() / 2e-5

    assert slope(A).item() == pytest.approx(difference(loss), rel=1e-6)
    (curvature,) = torch.autograd.grad(slope(A, create_graph=True), A)
    second = (curvature * direction.conj()).sum().real
    assert second.item() == pytest.approx(difference(slope), rel=1e-5)


def test_a_determinant_that_overflows_has_finite_cofactors():
    a = needing_pivots((40, 40)) * 9.5
    A = torch.tensor(a, dtype=torch.float32, requires_grad=True)
    det = torch.linalg.det(A)
    assert det.isinf()
    det.backward()
    expected = np.linalg.det(a) * np.linalg.inv(a).T
    np.testing.assert_allclose(A.grad, expected, rtol=1e-4, atol=1e-6 * abs(expected).max())


def test_a_singular_matrix_is_reported_when_its_factors_would_be_kept():
    A = torch.eye(40).repeat(2, 1, 1)
    A[1, 7, 7] = 0
    assert torch.linalg.solve_ex(A.requires_grad_(), torch.ones(40))[1].tolist() == [0, 8]
    with pytest.raises(torch.linalg.LinAlgError, match="Batch element 1"):
        torch.linalg.solve(A, torch.ones(40))


def test_a_batch_of_gradients_reuses_the_factors():
    a = needing_pivots((40, 40))
    A, b = torch.tensor(a), torch.ones(40, dtype=torch.float64)
    assert_close(torch.func.jacrev(lambda b: torch.linalg.solve(A, b))(b), np.linalg.inv(a))
    slopes = torch.func.vmap(torch.func.grad(lambda A: A.slogdet()[1]))(torch.stack([A, 2 * A]))
    assert_close(slopes, [np.linalg.inv(a).T, np.linalg.inv(2 * a).T])

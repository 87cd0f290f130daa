import numpy as np
import pytest
import scipy.linalg
from support.matrix_checks import (
    INEXACT,
    adjoint,
    assert_close,
    assert_derivatives,
    layouts,
    normal,
)

import rushlight as torch
from rushlight import linalg

# The unrolled sizes, the plain loops, and each level of blocking.
SIZES = [0, 1, 2, 3, 4, 5, 8, 9, 17, 40, 131]


def well_conditioned(rng, shape, dtype):
    """Its rows are shuffled, so that it needs pivoting."""
    size = shape[-1]
    matrix = normal(rng, shape, dtype) / (3 * size**0.5 + 1) + np.eye(size, dtype=dtype)
    return matrix[..., rng.permutation(size), :]


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("size", SIZES)
def test_general_systems(size, dtype):
    rng = np.random.default_rng(size)
    a, b = well_conditioned(rng, (2, size, size), dtype), normal(rng, (3, 1, size, 5), dtype)
    inverse = np.linalg.inv(a)
    for A, B in zip(layouts(a), layouts(b), strict=True):
        assert_close(linalg.inv(A), inverse)
        assert_close(linalg.solve(A, B), inverse @ b)
        assert_close(linalg.solve(A, B[0, 0, :, 0]), inverse @ b[0, 0, :, 0])
        assert_close(linalg.solve(A, B[:2, 0, :, 0]), (inverse @ b[:2, 0])[..., 0])
        assert_close(linalg.solve(A, B.mH, left=False), adjoint(b) @ inverse)
        assert_close(linalg.det(A), np.linalg.det(a), 4)
        for ours, theirs in zip(linalg.slogdet(A), np.linalg.slogdet(a), strict=True):
            assert_close(ours, theirs, 4)
        factors = linalg.lu_factor(A)
        for flip, matrix in [(False, inverse), (True, adjoint(inverse))]:
            assert_close(linalg.lu_solve(*factors, B, adjoint=flip), matrix @ b)
            assert_close(
                linalg.lu_solve(*factors, B.mH, left=False, adjoint=flip), adjoint(b) @ matrix
            )


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("upper", [False, True])
def test_triangles(upper, size, dtype):
    rng = np.random.default_rng(size)
    root, b = well_conditioned(rng, (2, size, size), dtype), normal(rng, (size, 3), dtype)
    a = root @ adjoint(root)
    factor = adjoint(np.linalg.cholesky(a)) if upper else np.linalg.cholesky(a)
    unread = np.tril(np.full((size, size), np.nan, dtype), -1)
    unread = unread if upper else unread.T
    unit = np.where(np.eye(size, dtype=bool), 1, factor)
    for A, T, B in zip(layouts(a + unread), layouts(factor + unread), layouts(b), strict=True):
        assert_close(linalg.cholesky(A, upper=upper), factor)
        assert_close(torch.cholesky_solve(B, T, upper), np.linalg.inv(a) @ b)
        assert_close(torch.cholesky_inverse(T, upper), np.linalg.inv(a))
        assert_close(linalg.solve_triangular(T, B, upper=upper), np.linalg.inv(factor) @ b)
        assert_close(
            linalg.solve_triangular(T, B.T, upper=upper, left=False, unitriangular=True),
            b.T @ np.linalg.inv(unit),
        )


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(4, 4), (3, 7), (7, 3), (2, 30), (30, 50), (50, 30), (90, 90)])
def test_lu_chooses_lapacks_pivots(shape, dtype):
    a = normal(np.random.default_rng(0), shape, dtype)
    for ours, theirs in zip(linalg.lu(torch.tensor(a)), scipy.linalg.lu(a), strict=True):
        assert_close(ours, theirs, 10)


def test_a_batch_that_is_split_over_threads():
    a = well_conditioned(np.random.default_rng(0), (3000, 4, 4), "float64")
    assert_close(linalg.inv(torch.tensor(a)), np.linalg.inv(a))
    assert_close(linalg.det(torch.tensor(a)), np.linalg.det(a))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("has_singular", [False, True])
def test_a_batch_equals_its_matrices_one_by_one(has_singular, size, dtype):
    rng = np.random.default_rng(0)
    a, b = normal(rng, (21, size, size), dtype), normal(rng, (21, size, 2), dtype)
    a[17, 0] *= not has_singular
    for A, B in zip(layouts(a), layouts(b), strict=True):
        for function in [
            lambda A, B: linalg.solve_ex(A, B).result,
            lambda A, B: linalg.solve_ex(A, B[..., 0]).result,
            lambda A, B: linalg.inv_ex(A).inverse,
            lambda A, B: linalg.inv_ex(A).info,
            lambda A, B: linalg.det(A),
            lambda A, B: linalg.cholesky_ex(A * A + 40 * (A != 0) * torch.eye(size)).L,
            lambda A, B: linalg.cholesky_ex(A + 9 * (A != 0) * torch.eye(size), upper=True).L,
            lambda A, B: linalg.cholesky_ex(A).info,
        ]:
            singly = torch.stack([function(*pair) for pair in zip(A, B, strict=True)])
            np.testing.assert_array_equal(function(A, B).numpy(), singly.numpy())


def positive(A):
    return A @ A.mH + torch.eye(A.shape[-1])


SQUARE, TARGET = (2, 3, 3), (3, 2)
DIFFERENTIABLE = {
    "solve": (linalg.solve, SQUARE, TARGET),
    "solve vector": (linalg.solve, SQUARE, (3,)),
    "solve vectors": (linalg.solve, (3, 3, 3), (3, 3)),
    "solve right": (lambda A, B: linalg.solve(A, B, left=False), (3, 3), (2, 1, 3)),
    "inv": (linalg.inv, SQUARE),
    "det": (linalg.det, SQUARE),
    "slogdet": (linalg.slogdet, SQUARE),
    "logdet": (lambda A: torch.logdet(A @ A), SQUARE),
    "cholesky": (lambda A: linalg.cholesky(positive(A)), SQUARE),
    "cholesky upper": (lambda A: linalg.cholesky(positive(A), upper=True), SQUARE),
    "cholesky_solve": (lambda L, B: torch.cholesky_solve(B, L.tril()), SQUARE, TARGET),
    "cholesky_inverse": (lambda U: torch.cholesky_inverse(U.triu(), True), SQUARE),
    "triangular": (lambda A, B: linalg.solve_triangular(A, B, upper=True), SQUARE, TARGET),
    "unit triangular": (
        lambda A, B: torch.triangular_solve(B, A, False, True, True),
        SQUARE,
        TARGET,
    ),
    "lu": (linalg.lu, SQUARE),
    "lu wide": (linalg.lu, (2, 4)),
    "lu tall": (linalg.lu, (4, 2)),
    "lu_solve": (lambda A, B: linalg.lu_solve(*linalg.lu_factor(A), B), SQUARE, TARGET),
}


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_derivatives(name, dtype):
    function, *shapes = DIFFERENTIABLE[name]
    rng = np.random.default_rng(3)
    assert_derivatives(function, *(normal(rng, shape, dtype) for shape in shapes))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_singular_determinant_has_derivatives(dtype):
    a = normal(np.random.default_rng(0), (3, 3, 3), dtype)
    a[0, 1] = a[1, :2] = 0
    assert_derivatives(linalg.det, a)


@pytest.mark.parametrize("size", [3, 20, 120])
def test_a_failure_names_its_matrix(size):
    A = torch.eye(size).repeat(2, 2, 1, 1)
    A[1, 0, -2, -2] = 0
    for function in [linalg.inv, linalg.cholesky, linalg.lu_factor, lambda A: linalg.solve(A, A)]:
        with pytest.raises(linalg.LinAlgError, match=rf"Batch element 2\).* {size - 1} "):
            function(A)
    for function in [linalg.inv_ex, linalg.cholesky_ex, linalg.lu_factor_ex]:
        assert function(A).info.tolist() == [[0, 0], [size - 1, 0]]
        with pytest.raises(linalg.LinAlgError):
            function(A, check_errors=True)
    assert [part[1, 0].item() for part in linalg.slogdet(A)] == [0, -np.inf]


@pytest.mark.parametrize("size", [3, 20])
def test_nan_spreads(size):
    A = torch.full((size, size), np.nan)
    assert linalg.inv(A).isnan().all()
    assert linalg.det(A).isnan()
    assert linalg.cholesky_ex(A).info == 1


def test_logdet_of_a_negative_determinant_is_constant():
    A = torch.tensor([[[2.0]], [[-2.0]]], requires_grad=True)
    result = torch.logdet(A)
    result.sum().backward()
    assert result.isnan().tolist() == [False, True]
    assert A.grad.flatten().tolist() == [0.5, 0]


def test_meta_tensors_are_never_singular():
    A = torch.empty(2, 3, 3, device="meta")
    assert linalg.inv(A).is_meta
    assert linalg.solve(A, A[0, 0]).shape == (2, 3)
    assert linalg.lu(A).P.shape == linalg.cholesky(A).shape == linalg.svd(A).U.shape == A.shape


EYE = torch.eye(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.inv(EYE[0]), "at least 2 dimensions"),
        (lambda: linalg.solve(EYE[0, 0], EYE), "at least 2 dimensions"),
        (lambda: linalg.det(EYE[:2]), r"square.*\[2, 3\]"),
        (lambda: linalg.cholesky(EYE.long()), "floating point or complex"),
        (lambda: linalg.solve(EYE, EYE[:2]), "Incompatible shapes"),
        (lambda: linalg.solve(EYE, EYE[0], left=False), "XA = B"),
        (lambda: linalg.solve(EYE, EYE.double()), "same dtype"),
        (lambda: linalg.solve(EYE, EYE.to("meta")), "same device"),
        (lambda: linalg.lu(EYE, pivot=False), "pivoting"),
        (lambda: linalg.lu_solve(EYE, torch.tensor([1, 2, 4]).int(), EYE), "between 1 and 3"),
        (lambda: torch.lu_unpack(EYE, torch.tensor([0, 2, 3]).int()), "between 1 and 3"),
        (lambda: torch.lu_unpack(EYE, torch.tensor([1, 2]).int()), "do not fit"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()

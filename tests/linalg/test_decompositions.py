import sys

import mpmath
import numpy as np
import pytest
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

SQUARE, TALL, WIDE = (2, 3, 3), (2, 5, 3), (2, 3, 5)


def hermitian(A):
    return A + A.conj().swapaxes(-1, -2)


def rank_two(A):
    return A[..., :2] @ A[..., :2, :]


def exponentials(matrices):
    with mpmath.workdps(30):
        exact = [mpmath.expm(mpmath.matrix(matrix.tolist())).tolist() for matrix in matrices]
    return np.array(exact, matrices.dtype)


def magnitudes(parts):
    return [abs(part) for part in parts]


def with_both(name, *arguments, **options):
    """The function of that name in each library, with vectors' phases dropped."""

    def bound(module):
        def function(*operands):
            result = getattr(module, name)(*operands, *arguments, **options)
            return magnitudes(result) if name in ("svd", "eig") else result

        return function

    return bound(linalg), bound(np.linalg)


CASES = {
    **{f"svd {s}": (*with_both("svd", full_matrices=False), s) for s in (SQUARE, TALL, WIDE)},
    **{f"qr {s}": (*with_both("qr"), s) for s in (SQUARE, TALL, WIDE)},
    **{f"pinv {s}": (*with_both("pinv"), s) for s in (SQUARE, TALL, WIDE)},
    **{f"power {n}": (*with_both("matrix_power", n), SQUARE) for n in (-3, 1, 2, 5)},
    **{f"cond {p}": (*with_both("cond", p), SQUARE) for p in (None, -2, 1, "fro", "nuc")},
    **{
        f"norm {p}": (*with_both("norm", p, (2, 0), True), TALL)
        for p in (None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)
    },
    "svdvals": (*with_both("svdvals"), TALL),
    "eig": (*with_both("eig"), SQUARE),
    "eigvals": (*with_both("eigvals"), SQUARE),
    "eigh": (
        lambda A: magnitudes(linalg.eigh(hermitian(A))),
        lambda a: magnitudes(np.linalg.eigh(hermitian(a))),
        SQUARE,
    ),
    "eigvalsh": (
        lambda A: linalg.eigvalsh(hermitian(A), "U"),
        lambda a: np.linalg.eigvalsh(hermitian(a)),
        SQUARE,
    ),
    "pinv deficient": (
        lambda A: linalg.pinv(rank_two(A), rtol=1e-5),
        lambda a: np.linalg.pinv(rank_two(a), 1e-5),
        TALL,
    ),
    "pinv hermitian": (
        lambda A: linalg.pinv(hermitian(A), hermitian=True),
        lambda a: np.linalg.inv(hermitian(a)),
        SQUARE,
    ),
    "lstsq tall": (
        lambda A, B: linalg.lstsq(A, B, driver="gelsd")[:2],
        lambda a, b: np.linalg.lstsq(a, b)[:2],
        (5, 3),
        (5, 2),
    ),
    "lstsq wide": (
        lambda A, B: linalg.lstsq(A, B).solution,
        lambda a, b: np.linalg.lstsq(a, b)[0],
        (3, 5),
        (3,),
    ),
    "matrix_exp": (linalg.matrix_exp, exponentials, SQUARE),
    "tensorinv": (*with_both("tensorinv"), (2, 2, 4)),
    "tensorsolve": (*with_both("tensorsolve", (0,)), (4, 2, 2), (2, 2)),
    "vecdot": (*with_both("vecdot"), (2, 3), (3,)),
    "vander": (linalg.vander, lambda x: np.vander(x, increasing=True), (4,)),
    "multi_dot": (
        lambda *x: linalg.multi_dot(x),
        lambda *x: np.linalg.multi_dot(x),
        (3,),
        (3, 4),
        (4, 2),
        (2,),
    ),
}


def as_list(result):
    return list(result) if isinstance(result, tuple | list) else [result]


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(name, dtype):
    ours, reference, *shapes = CASES[name]
    rng = np.random.default_rng(3)
    arrays = [normal(rng, shape, dtype) for shape in shapes]
    for operands in zip(*map(layouts, arrays), strict=True):
        for got, wanted in zip(as_list(ours(*operands)), as_list(reference(*arrays)), strict=True):
            assert_close(got, wanted, 10)
            assert torch.finfo(got.dtype).eps == np.finfo(dtype).eps
    if dtype in ("float64", "complex128"):
        assert_derivatives(ours, *arrays)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_reflections(dtype):
    rng = np.random.default_rng(0)
    a, c = normal(rng, TALL, dtype), normal(rng, (2, 5, 5), dtype)
    q, C = np.linalg.qr(a, "complete")[0], torch.tensor(c)
    packed, tau = torch.geqrf(torch.tensor(a))
    assert_close(torch.orgqr(packed, tau), q[..., :3])
    for transpose, matrix in [(False, q), (True, adjoint(q))]:
        assert_close(torch.ormqr(packed, tau, C, True, transpose), matrix @ c)
        assert_close(torch.ormqr(packed, tau, C, False, transpose), c @ matrix)
    assert_derivatives(torch.ormqr, packed.numpy(), tau.numpy(), c)


@pytest.mark.parametrize("is_hermitian", [False, True])
@pytest.mark.parametrize("dtype", INEXACT)
def test_indefinite_systems(dtype, is_hermitian):
    rng = np.random.default_rng(0)
    half, b = np.tril(normal(rng, (2, 4, 4), dtype), -1), normal(rng, (4, 2), dtype)
    a = half + (adjoint(half) if is_hermitian else half.swapaxes(1, 2))
    factors = linalg.ldl_factor(torch.tensor(a), hermitian=is_hermitian)
    solution = linalg.ldl_solve(*factors, torch.tensor(b), hermitian=is_hermitian)
    assert_close(solution, np.linalg.inv(a) @ b, 10)


def test_a_missing_scipy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.linalg", None)
    with pytest.raises(ImportError, match="pip install -U scipy"):
        linalg.ldl_factor(torch.eye(2))


def test_each_exponential_of_a_batch_gets_its_own_scaling():
    turn = np.array([[0.0, 1], [-1, 0]])
    a = np.stack([1e-3 * turn, 300 * turn, np.nan * turn])
    result = linalg.matrix_exp(torch.tensor(a))
    assert_close(result[:2], exponentials(a[:2]), 1000)
    assert result[2].isnan().all()


def test_lstsq_broadcasts_vectors():
    rng = np.random.default_rng(0)
    a, b = normal(rng, (1, 3, 2)), normal(rng, (4, 3))
    assert_close(linalg.lstsq(torch.tensor(a), torch.tensor(b))[0], b @ np.linalg.pinv(a[0]).T)


def test_rank_tolerances():
    A = torch.diag(torch.tensor([10.0, 1, 0.1, 1e-9]))
    assert linalg.matrix_rank(A) == linalg.matrix_rank(-A, hermitian=True) == 3
    assert linalg.matrix_rank(A, atol=0.5) == linalg.matrix_rank(A, 0.5) == 2
    assert linalg.matrix_rank(A, rtol=0.5) == linalg.lstsq(A, A, 0.5).rank == 1
    assert linalg.matrix_rank(A, atol=1e-12) == 4


@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
def test_low_rank_approximations_recover_a_low_rank(shape):
    torch.manual_seed(0)
    a = rank_two(normal(np.random.default_rng(0), shape))
    for function, expected in [(torch.svd_lowrank, a), (torch.pca_lowrank, a - a.mean(0))]:
        U, S, V = function(torch.tensor(a), 3)
        assert_close((U * S) @ V.mH, expected)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["svd", "svdvals", "eig", "eigvals", "eigh", "eigvalsh", "pinv"])
def test_iterations_refuse_what_is_not_finite(name, value):
    A = torch.ones(SQUARE)
    A[1, 2, 0] = value
    with pytest.raises(linalg.LinAlgError, match="Batch element 1"):
        getattr(linalg, name)(A)


EYE = torch.eye(3)


def backward_through(function, A):
    function(A.clone().requires_grad_()).real.sum().backward()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.svd(EYE, driver="gesvd"), "CUDA"),
        (lambda: linalg.svd(EYE.long()), "floating point"),
        (lambda: linalg.eigh(EYE, "X"), "UPLO"),
        (lambda: linalg.eig(EYE[:2]), "square"),
        (lambda: linalg.qr(EYE, "raw"), "mode"),
        (lambda: linalg.matrix_norm(EYE, 3), "Order 3"),
        (lambda: linalg.matrix_norm(EYE, 1, (0, -2)), "different"),
        (lambda: linalg.lstsq(EYE, EYE[:2]), "incompatible"),
        (lambda: linalg.ldl_solve(EYE, torch.tensor([1, 2, -3]), EYE), "not pivots"),
        (lambda: backward_through(lambda A: linalg.qr(A, "r").R, EYE), "mode='r'"),
        (lambda: backward_through(lambda A: torch.geqrf(A).a, EYE), "geqrf"),
        (lambda: backward_through(lambda A: 1j * linalg.eigh(A)[1], EYE.cfloat()), "phase"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()

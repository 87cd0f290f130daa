"""The native SVD, eigenproblems and exponential, beside LAPACK's and beside exact results."""

import math

import mpmath as mp
import numpy as np
import pytest
import scipy.linalg

import rushlight as torch
from rushlight import _C, linalg
from rushlight.autograd import gradcheck, gradgradcheck
from rushlight.linalg import _functions
from rushlight.testing import assert_close

EPS = np.finfo(np.float64).eps
SIZES = [1, 2, 3, 4, 5, 8, 13, 32, 48]
DTYPES = [torch.float32, torch.float64]


def orthogonal(rng, size):
    return np.linalg.qr(rng.standard_normal((size, size)))[0]


def spectra(size):
    steps = np.arange(size)
    yield np.ones(size)
    yield 1 + steps * EPS
    yield 1 + steps // 2 * 1.0
    yield np.logspace(0, -18, size)
    yield np.where(steps < size // 2, 1.0, 0)
    yield np.where(steps < 1, 1.0, 1e-9)
    yield (-1.0) ** steps


def hard_matrices(rows, columns):
    """Repeated, clustered, graded, rank-deficient, defective, sparse and ordinary ones."""
    rng, least = np.random.default_rng(rows * 100 + columns), min(rows, columns)
    left, right = orthogonal(rng, rows)[:, :least], orthogonal(rng, columns)[:least]
    found = [left * values @ right for values in spectra(least)]
    if rows == columns:
        found += [left * values @ left.T for values in spectra(least)]
    eye, noise = np.eye(rows, columns), rng.standard_normal((rows, columns))
    above, below = np.eye(rows, columns, 1), np.eye(rows, columns, -1)
    down, across = np.logspace(0, -12, rows)[:, None], np.logspace(0, -12, columns)
    found += [0 * eye, eye, -eye[::-1], np.ones_like(eye), np.roll(eye, 1, 0), above, below + eye]
    found += [above - below, above + below, eye + 1e-16 * noise, np.triu(noise), np.tril(noise)]
    found += [eye * abs(np.arange(columns) - columns // 2) + above + below]
    found += [noise * down, noise * across[::-1], noise * down * across, noise * down / across]
    found += [(noise * down * across)[::-1, ::-1], 1 / (np.add.outer(*map(range, eye.shape)) + 1)]
    found += [rng.integers(-1, 2, eye.shape) * (rng.random(eye.shape) < 0.3) for _ in range(6)]
    found += [rng.standard_normal(eye.shape) for _ in range(6)]
    return torch.tensor(np.array(found))


def assert_within(error, roundings, dtype, scale=1):
    limit = roundings * torch.finfo(dtype).eps * scale
    assert (error.abs().flatten(1).amax(1) <= limit).all()


def assert_orthonormal(columns, roundings, dtype):
    assert_within(columns.mT @ columns - torch.eye(columns.size(-1)), roundings, dtype)


def roundings_for(size, dtype):
    """float32 results are float64 ones, rounded."""
    return 2 if dtype is torch.float32 else 10 + 2 * size


def norms(A):
    return torch.tensor(np.linalg.norm(A.double().numpy(), 2, (-2, -1)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    "shape", [*zip(SIZES, SIZES, strict=True), (1, 4), (5, 1), (3, 2), (6, 7), (40, 9), (3, 60)]
)
def test_svd_is_backward_stable(shape, full, dtype):
    A, least = hard_matrices(*shape).to(dtype), min(shape)
    U, S, Vh = (part.double() for part in _C._small_svd(A, True, full))
    roundings = roundings_for(max(shape), dtype)
    assert (U.size(-1), Vh.size(-2)) == (shape if full else (least, least))
    assert_orthonormal(U, roundings, dtype)
    assert_orthonormal(Vh.mT, roundings, dtype)
    assert_within(U[..., :least] * S[:, None] @ Vh[:, :least] - A, roundings, dtype, norms(A))
    expected = torch.tensor(np.linalg.svd(A.double().numpy(), compute_uv=False))
    assert_within(S - expected, roundings, dtype, norms(A))
    assert (S.diff() <= 0).all() and not S.signbit().any()
    assert torch.equal(linalg.svdvals(A).double(), S)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("size", SIZES)
def test_eigh_is_backward_stable_and_reads_one_triangle(size, dtype):
    A = hard_matrices(size, size).to(dtype)
    A = A.tril() + A.tril(-1).mT
    lower = A + torch.full_like(A, math.nan).triu(1)
    values, V = (part.double() for part in _C._small_eigh(lower, True, False))
    roundings = roundings_for(size, dtype)
    assert_orthonormal(V, roundings, dtype)
    assert_within(V * values[:, None] @ V.mT - A, roundings, dtype, norms(A))
    expected = torch.tensor(np.linalg.eigvalsh(A.double().numpy()))
    assert_within(values - expected, roundings, dtype, norms(A))
    assert (values.diff() >= 0).all()
    assert torch.equal(linalg.eigvalsh(lower.mT, "U").double(), values)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("size", SIZES)
def test_eig_leaves_residuals_as_small_as_lapack(size, dtype):
    A = hard_matrices(size, size).to(dtype)
    values, V = (part.cdouble() for part in _C._small_eig(A, True))
    roundings = roundings_for(size, dtype)
    assert torch.equal(linalg.eigvals(A).cdouble(), values)
    assert_within(linalg.vector_norm(V, dim=-2) - 1, roundings, dtype)
    assert_within((values.sum(-1) - A.double().diagonal(0, 1, 2).sum(-1))[:, None],
                  roundings * size, dtype, norms(A))  # fmt: skip

    def residuals(values, V):
        return (A.cdouble() @ V - V * values[:, None]).abs().amax((1, 2))

    # Balancing can magnify a residual, in both.
    theirs = residuals(*(torch.tensor(x).cdouble() for x in np.linalg.eig(A.double().numpy())))
    allowed = torch.maximum(norms(A), theirs / torch.finfo(dtype).eps)
    assert_within(residuals(values, V)[:, None], roundings, dtype, allowed)


@pytest.mark.parametrize("size", [2, 3, 4, 6])
def test_eigenvalues_come_in_lapacks_order(size):
    A = torch.tensor(np.random.default_rng(size).standard_normal((40, size, size)))
    A = torch.cat([A, A.triu(), A.tril(), A * torch.logspace(0, 3, size)])
    values, V = linalg.eig(A)
    expected = [torch.tensor(part).cdouble() for part in np.linalg.eig(A.numpy())]
    assert_close(values, expected[0])
    assert_close(V.real.abs(), expected[1].real.abs())


@pytest.mark.parametrize("size", [3, 6, 20])
def test_a_repeated_eigenvalue_has_independent_vectors(size):
    rng = np.random.default_rng(size)
    bases = torch.tensor(np.array([orthogonal(rng, size) for _ in range(50)]))
    A = bases * (torch.arange(size) // 2 + 1) @ bases.mT
    assert linalg.svdvals(linalg.eig(A).eigenvectors)[:, -1].median() > 0.1


def exact(function, matrix, **options):
    with mp.workdps(120):
        return np.array([complex(x) for x in function(mp.matrix(matrix.tolist()), **options)])


def assert_as_accurate(ours, lapack, matrices, truth):
    """By the worst relative error of any value, small ones included."""

    def worst(found):
        return max(
            abs(np.sort(abs(np.asarray(values))) / np.sort(abs(right)) - 1).max()
            for values, right in zip(found, truth, strict=True)
        )

    assert worst(ours(torch.tensor(matrices))) <= 4 * worst(map(lapack, matrices)) + 16 * EPS


def graded(size, step, kind):
    rng = np.random.default_rng(size)
    scales = step ** np.arange(size)
    noise = rng.standard_normal((4, size, size)) / size**0.5
    core = 3 * np.eye(size) + (noise + noise.swapaxes(1, 2)) / 2
    if kind == "banded":
        core = np.triu(np.tril(core, 1), -1)
    if kind == "bidiagonal":
        core = np.triu(np.tril(core, 1))
    return core * (1 if kind == "columns" else scales[:, None]) * (1 if kind == "rows" else scales)


GRADES = pytest.mark.parametrize(("size", "step"), [(3, 1e-8), (8, 1e-3), (8, 1e3), (12, 0.1)])


@GRADES
@pytest.mark.parametrize("kind", ["rows", "columns", "both", "bidiagonal"])
def test_small_singular_values_of_graded_matrices(size, step, kind):
    matrices = graded(size, step, kind)
    truth = [exact(mp.svd_r, matrix, compute_uv=False) for matrix in matrices]
    assert_as_accurate(linalg.svdvals, scipy.linalg.svdvals, matrices, truth)


@GRADES
@pytest.mark.parametrize("kind", ["both", "banded"])
def test_small_eigenvalues_of_graded_matrices(size, step, kind):
    matrices = graded(size, step, kind)
    truth = [exact(mp.eigsy, matrix, eigvals_only=True) for matrix in matrices]
    for triangle in "LU":
        ours, lapack = (
            lambda a, library=library, triangle=triangle: library.eigvalsh(a, triangle)
            for library in (linalg, np.linalg)
        )
        assert_as_accurate(ours, lapack, matrices, truth)
    if step < 1:
        assert_as_accurate(linalg.eigvals, np.linalg.eigvals, matrices, truth)


KERNELS = {
    "svd": lambda A: _C._small_svd(A, True, True),
    "eigh": lambda A: _C._small_eigh(A, True, False),
    "eig": lambda A: _C._small_eig(A, True),
    "matrix_exp": lambda A: _C._small_matrix_exp(A.clamp(-2, 2)),
}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(
    ("name", "shape"),
    [(name, (size, size)) for name in KERNELS for size in (2, 3, 4, 7, 18)]
    + [("svd", (3, 14)), ("svdvals", (35, 3)), ("thin svd", (35, 3))],
)
def test_a_result_does_not_depend_on_its_batch(name, shape, dtype):
    thin = {"svdvals": lambda A: (linalg.svdvals(A),), "thin svd": lambda A: linalg.svd(A, False)}
    A, kernel = hard_matrices(*shape).to(dtype), (KERNELS | thin)[name]
    alone = [torch.stack(parts) for parts in zip(*map(kernel, A), strict=True)]
    for count in (3, 6, len(A)):
        assert_close([*kernel(A[-count:])], [part[-count:] for part in alone], rtol=0, atol=0)


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_a_result_does_not_depend_on_threads_or_layout(kernel):
    A, threads = (
        torch.tensor(np.random.default_rng(0).random((7, 301, 4, 4))),
        torch.get_num_threads(),
    )
    expected = kernel(A)
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            assert_close(kernel(A), expected, rtol=0, atol=0)
    finally:
        torch.set_num_threads(threads)
    for first, second in [(0, 1), (2, 3), (0, 3)]:
        moved = A.transpose(first, second).contiguous().transpose(first, second)
        assert_close(kernel(moved), expected, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["svd", "eigh", "eig"])
def test_float32_gives_the_rounded_results_of_float64(name):
    A = hard_matrices(5, 5).float()
    for single, double in zip(KERNELS[name](A), KERNELS[name](A.double()), strict=True):
        assert torch.equal(single, double.to(single.dtype))


@pytest.mark.parametrize("function", [linalg.svdvals, linalg.eigvalsh, linalg.eigvals])
@pytest.mark.parametrize("power", [-1070, -1000, -520, 520, 1018])
def test_values_follow_the_scale_of_their_matrix(function, power):
    A = torch.tensor([[4, 1, -2], [3, 2, 1], [-1, 5, 7]], dtype=torch.float64)
    assert_close(function(A * 2.0**power), function(A) * 2.0**power, rtol=4 * EPS, atol=5e-324)
    extremes = torch.tensor([1e200, 1e-200], dtype=torch.float64)
    assert torch.equal(function(extremes.diag()).abs().sort(descending=True).values, extremes)


@pytest.mark.parametrize("corner", [1e20, 1e100, 1e200])
def test_eigenvalues_of_a_matrix_that_is_out_of_balance(corner):
    A = torch.tensor([[0, corner], [4 / corner, 0]], dtype=torch.float64)
    assert linalg.eigvals(A).real.sort().values.tolist() == pytest.approx([-2, 2], rel=1e-14)


@pytest.mark.parametrize("function", [linalg.svd, linalg.eigh, linalg.eig])
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_value_that_is_not_finite_is_refused(function, value):
    A = torch.ones(11, 3, 3)
    A[9, 2, 1] = value
    with pytest.raises(linalg.LinAlgError, match=r"Batch element 9.*non-finite"):
        function(A)


@pytest.mark.parametrize("scale", [0, 1e-9, 0.3, 4, 30])
@pytest.mark.parametrize("size", [2, 3, 5, 9])
def test_the_exponential_is_within_its_conditioning(size, scale):
    noise = np.random.default_rng(size).standard_normal((size, size)).astype("f").astype("d")
    A = torch.tensor(np.array([noise, noise - noise.T, -noise @ noise.T / size, np.triu(noise)]))
    A = (A * scale).float().double()
    with mp.workdps(40):
        rows = [mp.expm(mp.matrix(matrix.tolist())).tolist() for matrix in A]
    expected = torch.tensor(np.array(rows, dtype=float))
    sizes, reach = expected.abs().amax((1, 2)), 1 + A.abs().sum(1).amax(1)
    for result in (*_C._small_matrix_exp(A), _functions._scaled_and_squared(A)):
        assert_within(result - expected, 4, torch.float64, sizes * reach)
    in_range = (sizes < 1e38) & (sizes > 1e-37)
    assert_within(
        (linalg.matrix_exp(A.float()) - expected)[in_range], 1, torch.float32, sizes[in_range]
    )


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_the_derivatives_of_the_exponential(dtype):
    generator = torch.Generator().manual_seed(0)
    A = torch.randn(2, 3, 3, dtype=dtype, generator=generator).requires_grad_()
    assert gradcheck(linalg.matrix_exp, A, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(linalg.matrix_exp, A)
    weights = torch.randn(2, 3, 3, dtype=dtype, generator=generator)
    small, plain, large = (
        torch.autograd.grad(linalg.matrix_exp(A), A, weights * scale)[0] / scale
        for scale in (1e-200, 1, 1e200)
    )
    assert_close((small, large), (plain, plain), rtol=1e-13, atol=0)


def test_eigenvectors_of_two_by_two_have_lapacks_signs():
    entries = torch.cartesian_prod(*[torch.tensor([-2.0, -0.7, 0.0, 0.7, 3.0]).double()] * 3)
    matrices = entries[:, [0, 1, 1, 2]].view(-1, 2, 2)
    expected = torch.from_numpy(np.linalg.eigh(matrices.numpy())[1])
    torch.testing.assert_close(torch.linalg.eigh(matrices).eigenvectors, expected)

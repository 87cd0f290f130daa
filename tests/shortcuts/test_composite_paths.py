"""Each shortcut and each way of splitting the work in a composite gives the plain result."""

import itertools
import math
from functools import reduce

import numpy as np
import pytest

import rushlight as rl
from rushlight.linalg import _least_squares, _spectral
from rushlight.testing import assert_close


@pytest.fixture(autouse=True)
def seeded():
    rl.manual_seed(0)


@pytest.mark.parametrize("shape", [(0, 0), (3, 0), (0, 3), (0, 3, 3), (0, 4, 2), (2, 0, 3)])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_factorisations_of_empty_matrices_match_pytorch(shape, dtype):
    oracle = pytest.importorskip("torch")
    calls = ["svd(A)", "svd(A, False)", "[svdvals(A)]", "qr(A)", "qr(A, 'complete')", "qr(A, 'r')"]
    if shape[-1] == shape[-2]:
        calls += ["eig(A)", "eigh(A)", "[eigvals(A), eigvalsh(A)]"]
    for call in calls:
        ours, theirs = (
            eval(call, vars(lib.linalg) | {"A": lib.empty(shape, dtype=getattr(lib, dtype))})
            for lib in (rl, oracle)
        )
        for part, expected in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(part.numpy(), expected.numpy(), strict=True)


@pytest.mark.parametrize("shape", [(2, 3, 3), (4, 2), (2, 4)])
def test_factorisations_of_meta_tensors_have_the_real_shapes(shape):
    linalg = rl.linalg
    calls = [linalg.svd, linalg.qr, rl.svd, rl.geqrf, lambda A: linalg.qr(A, "complete")]
    for call in calls + [linalg.eig, linalg.eigh] * (shape[-1] == shape[-2]):
        for part, real in zip(
            call(rl.empty(shape, device="meta")), call(rl.rand(shape)), strict=True
        ):
            assert (part.is_meta, part.shape, part.dtype) == (True, real.shape, real.dtype)


@pytest.mark.parametrize(
    "sides",
    [
        (1, 3, 3, 3, 5),
        (5, 3, 3, 3, 1),
        (5, 2, 2, 2, 5),
        (2, 5, 3, 4),
        (4, 3, 5, 2),
        (2, 5, 3, 4, 6),
    ],
)
def test_multi_dot_in_any_order(sides):
    chain = [rl.rand(shape, dtype=rl.float64) for shape in itertools.pairwise(sides)]
    assert_close(rl.linalg.multi_dot(chain), reduce(rl.matmul, chain))


def test_multi_dot_of_thousands_of_square_matrices():
    shear = rl.tensor([[1.0, 1.0], [0.0, 1.0]])
    assert rl.linalg.multi_dot([shear] * 3000).tolist() == [[1, 3000], [0, 1]]


def test_block_diag_of_large_blocks():
    blocks = [rl.rand(70, 60), rl.rand(3), rl.rand(()), rl.rand(0, 2), rl.rand(5, 4).t()]
    recorded = rl.block_diag(*[block.detach().requires_grad_() for block in blocks])
    assert recorded.requires_grad
    assert rl.equal(rl.block_diag(*blocks), recorded)
    assert rl.block_diag(blocks[0], rl.ones(1, dtype=rl.float64)).dtype == rl.float64


@pytest.mark.parametrize("length", [1, 2, 3, 9])
@pytest.mark.parametrize("dim", [0, -1])
@pytest.mark.parametrize("corner", [2.0, math.inf])
def test_trapezoid_with_even_steps(length, dim, corner):
    y = rl.rand(length, length, dtype=rl.float64)
    y[0, 0] = corner
    x = rl.arange(length, dtype=rl.float64)
    assert_close(rl.trapezoid(y, dim=dim), rl.trapezoid(y, x, dim=dim))
    assert_close(rl.trapezoid(y, dx=0.5, dim=dim), rl.trapezoid(y, x / 2, dim=dim))


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, math.inf])
@pytest.mark.parametrize("count", [0, 1, 5, 150])
def test_pdist_in_blocks(count, p):
    points = rl.rand(count, 40, dtype=rl.float64, requires_grad=True)
    first, second = rl.triu_indices(count, count, 1)
    results = rl.pdist(points, p), (points[first] - points[second]).norm(p, 1)
    assert_close(*results)
    assert_close(*[rl.autograd.grad(result.square().sum(), points) for result in results])


@pytest.mark.parametrize("with_replacement", [False, True])
@pytest.mark.parametrize(("length", "r"), [(0, 1), (2, 3), (4, 4), (5, 2), (70, 3)])
def test_combinations(length, r, with_replacement):
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    expected = [list(choice) for choice in choose(range(length), r)]
    assert rl.combinations(rl.arange(length), r, with_replacement).tolist() == expected


def test_triangle_indices_are_those_of_the_mask():
    for rows, columns, offset in itertools.product(*[[0, 1, 2, 3, 40]] * 2, range(-5, 6)):
        ones = rl.ones(rows, columns)
        assert rl.equal(rl.tril_indices(rows, columns, offset), ones.tril(offset).nonzero().t())
        assert rl.equal(rl.triu_indices(rows, columns, offset), ones.triu(offset).nonzero().t())


def test_a_wrapped_diagonal_matches_numpy():
    for shape in itertools.product(range(10), range(1, 4)):
        expected = np.zeros(shape)
        np.fill_diagonal(expected, 1, wrap=shape[0] > shape[1])
        assert rl.zeros(shape).fill_diagonal_(1, wrap=True).tolist() == expected.tolist()


def test_renorm_without_a_limit_passes_the_gradient_through():
    x = rl.rand(2, 3, requires_grad=True)
    assert rl.equal(rl.autograd.grad(x.renorm(2, 0, math.inf).sum(), x)[0], rl.ones(2, 3))


@pytest.mark.filterwarnings("ignore:range is deprecated")
def test_infinite_bounds_are_refused():
    with pytest.raises(RuntimeError, match="finite"):
        rl.rrelu(rl.ones(1), 0, math.inf)
    with pytest.raises(RuntimeError, match="cannot go"):
        rl.range(0, math.inf)


@pytest.mark.parametrize("atol", [None, -1.0, 0.0, 0.5, math.nan])
@pytest.mark.parametrize("rtol", [None, 0.0, 1e-3, math.inf, math.nan])
def test_tolerances_as_numbers_and_as_tensors(atol, rtol):
    A = rl.diag_embed(rl.tensor([[4, 0.5, 1e-3, 1e-9], [0, 0, 0, 0]]))
    numbers = {"atol": atol, "rtol": rtol}
    tensors = {key: rl.tensor(x, dtype=rl.float64) for key, x in numbers.items() if x is not None}
    if not tensors:
        tensors["atol"] = rl.tensor(0.0)
    for function in (rl.linalg.matrix_rank, rl.linalg.pinv):
        assert_close(function(A, **numbers), function(A, **tensors), equal_nan=True)


@pytest.mark.parametrize("size", [2, 70])
def test_only_values_that_are_read_must_be_finite(size):
    A = rl.eye(size) * 3e38  # whose sum overflows
    A[0, 1] = math.nan
    assert rl.equal(rl.linalg.eigvalsh(A), A.diagonal())
    assert rl.equal(rl.linalg.svdvals(A.tril()), A.diagonal())
    for call in (lambda: rl.linalg.eigh(A, "U"), lambda: rl.linalg.svd(A * 1j)):
        with pytest.raises(rl.linalg.LinAlgError, match="non-finite"):
            call()


@pytest.mark.parametrize("name", ["eigh", "eig", "svd"])
def test_widening_for_numpy_changes_no_result(name, monkeypatch):
    monkeypatch.setattr(_spectral, f"_small_{name}", lambda *arguments: ())
    A = rl.randn(3, 5, 5)
    expected = getattr(np.linalg, name)(A.numpy())
    for part, array in zip(getattr(rl.linalg, name)(A), expected, strict=True):
        np.testing.assert_array_equal(part.numpy(), array, strict=True)


@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (7, 3), (3, 7), (2, 5, 3)])
@pytest.mark.parametrize("dtype", [rl.float32, rl.float64])
@pytest.mark.parametrize("weakest", [1, 1e-2, 0])
@pytest.mark.parametrize("rcond", [None, 0.1])
def test_least_squares_with_and_without_singular_values(shape, dtype, weakest, rcond, monkeypatch):
    U, S, Vh = rl.linalg.svd(rl.randn(shape, dtype=rl.float64), False)
    S = rl.ones_like(S).index_fill(-1, rl.tensor(0), weakest)
    A = (U * S.unsqueeze(-2) @ Vh).to(dtype).requires_grad_()
    b = rl.randn(*shape[:-1], 2, dtype=dtype)

    def results():
        found = [rl.linalg.pinv(A, rcond), rl.linalg.pinv(A, atol=rcond)]
        for driver in ("gelsy", "gels") if weakest else ("gelsy",):
            found += rl.linalg.lstsq(A, b, rcond, driver=driver)
        return found + [rl.autograd.grad(found[i].sum(), A)[0] for i in (0, 2)]

    if weakest == 1:
        assert _least_squares._small_least_squares(A, b, 0.0, 1e-3)
    ours = results()
    monkeypatch.setattr(_least_squares, "_small_least_squares", lambda *arguments: ())
    for part, expected in zip(ours, results(), strict=True):
        scale = max([1, *expected.abs().flatten().tolist()])
        assert_close(part, expected, rtol=0, atol=1000 * rl.finfo(dtype).eps * scale)


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e160])
def test_the_rank_is_not_taken_to_be_full_when_norms_overflow(scale):
    A = rl.tensor([scale, scale * 1e-17], dtype=rl.float64).diag()
    assert rl.linalg.lstsq(A, A).rank == 1


@pytest.mark.parametrize("dtype", [rl.float64, rl.complex128])
def test_reflections_in_several_blocks(dtype):
    A, other = rl.randn(2, 75, 70, dtype=dtype), rl.randn(2, 75, 3, dtype=dtype)
    packed, Q = rl.geqrf(A), rl.linalg.qr(A, "complete").Q
    assert_close(rl.linalg.householder_product(*packed), Q[..., :70])
    assert_close(rl.ormqr(*packed, other), Q @ other)
    assert_close(rl.ormqr(*packed, other, transpose=True), Q.mH @ other)

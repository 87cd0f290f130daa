import itertools

import numpy as np
import pytest
from scipy.spatial import distance
from support.matrix_checks import INEXACT, assert_close, assert_derivatives, layouts, normal

import rushlight as torch
from rushlight.nn import functional as F

# Either side of every tile, vector, panel and block boundary.
SIDES = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 70, 257, 300]


@pytest.mark.parametrize("dtype", INEXACT)
def test_every_size_and_layout(dtype):
    rng = np.random.default_rng(0)
    sides = SIDES if dtype.startswith("float") else SIDES[:-2]
    shapes = [*itertools.product(range(1, 6), repeat=3), *rng.choice(sides, (150, 3))]
    for rows, depth, columns in shapes:
        a, b = normal(rng, (rows, depth), dtype), normal(rng, (depth, columns), dtype)
        expected = a.astype(np.result_type(dtype, "float64")) @ b
        for left, right in itertools.product(layouts(a), layouts(b)):
            assert_close(left @ right, expected)


@pytest.mark.parametrize("shape", [(600, 300, 70), (70, 300, 600), (2, 900, 900), (900, 900, 1)])
def test_threads_do_not_change_the_result(shape):
    rng = np.random.default_rng(0)
    a, b = normal(rng, shape[:2], "float32"), normal(rng, shape[1:], "float32")
    before = torch.get_num_threads()
    try:
        for left, right in itertools.product(layouts(a)[:2], layouts(b)[:2]):
            torch.set_num_threads(1)
            alone = left @ right
            torch.set_num_threads(3)
            assert torch.equal(alone, left @ right)
            assert_close(alone, a.astype("float64") @ b)
    finally:
        torch.set_num_threads(before)


def test_a_long_dot_product_keeps_its_precision():
    tenths = torch.full((3_000_000,), 0.1)
    assert torch.dot(tenths, tenths).item() == pytest.approx(30_000, rel=1e-5)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32", "int64"])
def test_integers_wrap(dtype):
    a = np.random.default_rng(0).integers(0, 120, (2, 9, 40)).astype(dtype)
    assert_close(torch.tensor(a) @ torch.tensor(a).mT, a @ a.swapaxes(1, 2))


def einsum_case(equation, *shapes):
    return (lambda *x: torch.einsum(equation, *x), lambda *x: np.einsum(equation, *x), shapes)


def scaled(operation):
    return lambda *operands: operation(*operands, beta=0.5, alpha=-2)


CASES = {
    **{
        f"matmul {a} {b}": (torch.matmul, np.matmul, [a, b])
        for a, b in [
            ((5,), (5,)), ((5,), (5, 3)), ((3, 5), (5,)), ((3, 5), (5, 2)), ((7, 3, 3), (7, 3, 3)),
            ((2, 3, 5), (5, 4)), ((3, 5), (2, 5, 4)), ((5,), (2, 5, 4)), ((2, 3, 5), (5,)),
            ((2, 1, 3, 5), (4, 5, 2)), ((1, 4, 3, 5), (2, 1, 5, 2)),
        ]
    },
    "vdot": (torch.vdot, np.vdot, [(6,), (6,)]),
    "outer": (torch.outer, np.outer, [(3,), (4,)]),
    "inner": (torch.inner, np.inner, [(2, 3), (4, 2, 3)]),
    "kron": (torch.kron, np.kron, [(2, 3), (2, 2, 2)]),
    "trace": (torch.trace, np.trace, [(3, 4)]),
    "cross": (torch.linalg.cross, np.cross, [(4, 1, 3), (1, 2, 3)]),
    "cross first": (torch.cross, lambda a, b: np.cross(a, b, axis=0), [(3, 3), (3, 3)]),
    "addmm": (scaled(torch.addmm), lambda c, a, b: c / 2 - 2 * a @ b, [(4,), (2, 3), (3, 4)]),
    "addmv": (scaled(torch.addmv), lambda c, a, b: c / 2 - 2 * a @ b, [(), (2, 3), (3,)]),
    "addr": (scaled(torch.addr), lambda c, a, b: c / 2 - 2 * np.outer(a, b), [(3,), (2,), (3,)]),
    "baddbmm": (torch.baddbmm, lambda c, a, b: c + a @ b, [(2, 1), (5, 2, 3), (5, 3, 4)]),
    "addbmm": (torch.addbmm, lambda c, a, b: c + (a @ b).sum(0), [(4,), (5, 2, 3), (5, 3, 4)]),
    "tensordot": (torch.tensordot, np.tensordot, [(2, 3, 4), (3, 4, 5)]),
    "tensordot lists": (
        lambda a, b: torch.tensordot(a, b, ([-1, 0], [0, 2])),
        lambda a, b: np.tensordot(a, b, ([-1, 0], [0, 2])),
        [(2, 3, 4), (4, 5, 2)],
    ),
    "chain_matmul": (torch.chain_matmul, lambda a, b, c: a @ b @ c, [(6, 2), (2, 5), (5, 1)]),
    "linear": (F.linear, lambda x, w, b: x @ w.T + b, [(2, 3, 9), (5, 9), (5,)]),
    "linear vector": (F.linear, lambda x, w: x @ w.T, [(9,), (5, 9)]),
    "linear broadcast bias": (F.linear, lambda x, w, b: x @ w.T + b, [(3, 9), (5, 9), (3, 1)]),
    "bilinear": (
        F.bilinear,
        lambda x, y, w, b: np.einsum("ni,kij,nj->nk", x, w, y) + b,
        [(5, 2), (5, 3), (4, 2, 3), (4,)],
    ),
    "einsum attention": einsum_case("b h i d, b h j d -> b h i j", (2, 3, 4, 5), (2, 3, 6, 5)),
    "einsum quadratic": einsum_case("ti,ij,tj->", (5, 3), (3, 3), (5, 3)),
    "einsum implicit": einsum_case("jb,jA", (2, 3), (2, 4)),
    "einsum diagonals": einsum_case("iji,jkk->ki", (2, 3, 2), (3, 4, 4)),
    "einsum ellipsis": einsum_case("...ij,j...->i...", (2, 1, 3, 4), (4, 5)),
    "einsum broadcast": einsum_case("ij,jk->ik", (2, 1), (3, 4)),
    "einsum unshared": einsum_case("ij,k,->ki", (2, 3), (4,), ()),
    "einsum sublists": (
        lambda a, b: torch.einsum(a, [..., 30, 1], b, [1], [30, ...]),
        lambda a, b: np.einsum("...ij,j->i...", a, b),
        [(2, 3, 4), (4,)],
    ),
}  # fmt: skip


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(name, dtype):
    ours, reference, shapes = CASES[name]
    rng = np.random.default_rng(0)
    arrays = [normal(rng, shape, dtype) for shape in shapes]
    for operands in itertools.product(*map(layouts, arrays)):
        assert_close(ours(*operands), reference(*arrays))
    assert_derivatives(ours, *arrays)


@pytest.mark.parametrize("rows", [4, 30])
@pytest.mark.parametrize("p", [0.5, 1, 2, 3, np.inf])
def test_cdist(p, rows):
    rng = np.random.default_rng(0)
    a, b = normal(rng, (rows, 3)), normal(rng, (5, 3))
    expected = distance.cdist(a, b, "minkowski", p=p)
    assert_close(torch.cdist(torch.tensor(a), torch.tensor(b), p), expected)
    assert_derivatives(lambda x, y: torch.cdist(x, y, p), a, b)


@pytest.mark.parametrize("rows", [2, 30])
def test_coincident_points_have_no_gradient(rows):
    points = torch.ones(rows, 2, requires_grad=True)
    torch.cdist(points, points).sum().backward()
    assert_close(points.grad, np.zeros((rows, 2)))


@pytest.mark.parametrize("narrow", [torch.bool, torch.int8, torch.uint8])
def test_einsum_does_not_sum_in_a_narrower_dtype_than_its_result(narrow):
    ones = torch.ones(2, 300, dtype=narrow)
    assert torch.einsum("ij,ik->k", ones[:1], torch.ones(1, 2)).tolist() == [300, 300]
    assert torch.einsum("ij,ik->k", ones[:1], ones[:1, :2]).tolist() == [300, 300]
    assert torch.einsum("ij,i->", ones, torch.tensor([1, 2])).item() == 900


def test_einsum_keeps_the_dtype_that_integer_factors_share():
    ones = torch.ones(2, 3, dtype=torch.int32)
    result = torch.einsum("ij,i->", ones, ones[:, 0])
    assert (result.dtype, result.item()) == (torch.int32, 6)


def test_einsum_tells_apart_shapes_with_as_many_elements():
    values = np.arange(12.0)
    for shape in [(2, 6), (6, 2), (1, 12), (2, 3, 2), (2, 6)]:
        a, A = values.reshape(shape), torch.tensor(values).view(shape)
        assert_close(torch.einsum("i...,j...->ji...", A, A), np.einsum("i...,j...->ji...", a, a))


def test_a_zero_beta_hides_nan():
    hidden, ones = torch.full((2, 2), np.nan), torch.ones(2, 2)
    assert_close(torch.addmm(hidden, ones, ones, beta=0), np.full((2, 2), 2))
    assert_close(torch.addr(hidden, ones[0], ones[0], beta=0), np.ones((2, 2)))


def test_linear_refuses_a_weight_that_was_reshaped_before_backward():
    x, weight = torch.ones(2, 3, requires_grad=True), torch.ones(4, 3, requires_grad=True)
    result = F.linear(x, weight)
    weight.data = torch.ones(1, 3)
    with pytest.raises(RuntimeError, match=r"Backward0: .* has since become .*\[1, 3\]"):
        result.sum().backward()


M = torch.ones(2, 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: M @ M, RuntimeError, r"\[2, 3\] and \[2, 3\]"),
        (lambda: M @ M.T.double(), RuntimeError, "same dtype"),
        (lambda: M @ 2, TypeError, "matmul|@"),
        (lambda: M.bool() @ M.T.bool(), NotImplementedError, "matmul"),
        (lambda: M[0, 0] @ M, RuntimeError, "at least 1D"),
        (lambda: torch.bmm(M[None], M.T.expand(2, 3, 2)), RuntimeError, "bmm"),
        (lambda: torch.addmm(M, M, M.T), RuntimeError, "broadcast"),
        (lambda: F.linear(M, M, M[0]), RuntimeError, "bias"),
        (lambda: torch.einsum("ij,jk", M), RuntimeError, "fewer"),
        (lambda: torch.einsum("ij", M, M), RuntimeError, "more"),
        (lambda: torch.einsum("ijk", M), RuntimeError, "number of dimensions"),
        (lambda: torch.einsum("ijk...", M), RuntimeError, "number of dimensions"),
        (lambda: torch.einsum("i.", M), RuntimeError, "invalid"),
        (lambda: torch.einsum("ij->k", M), RuntimeError, "output subscript"),
        (lambda: torch.einsum("ij->ii", M), RuntimeError, "output subscript"),
        (lambda: torch.einsum("ij,ji", M, M), RuntimeError, "broadcast"),
        (lambda: torch.einsum(M, [0, 52]), ValueError, "52"),
        (lambda: torch.tensordot(M, M, 1), RuntimeError, "need to match"),
        (lambda: torch.cdist(M, M, -1), RuntimeError, "negative"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()

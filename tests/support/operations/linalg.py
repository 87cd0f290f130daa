"""Products of matrices, factorizations and solvers."""

import rushlight as torch

from .sample import alone, call, every_form, private
from .values import (
    COMPLEX,
    CUBE,
    MATRIX,
    SQUARE,
    VECTOR,
    complex_valued,
    constant,
    invertible,
    listed,
    lower,
    positive_definite,
    real,
    upper,
)

A, BATCH, TALL, WIDE = invertible(3, 3), invertible(2, 3, 3), invertible(4, 3), invertible(3, 4)
RIGHT, RIGHTS, SIDES = real(4, 2), real(2, 4, 2), real(3, 2)
SQUARES = call(A), call(BATCH)
ANY_SHAPE = call(TALL), call(WIDE), call(BATCH)
SYMMETRIC = call(positive_definite(3, 3)), call(positive_definite(2, 3, 3))
PIVOTS = listed([2, 3, 3]).then(torch.Tensor.int)
IN_ORDER = listed([1, 2, 3]).then(torch.Tensor.int)
OFFSETS, COLUMNS = listed([0, 1, 4]), listed([2, 0, 1, 3])
ON_ENTRIES = {"differentiable": False, "reads_data": True}


def in_linalg(names, *calls, **flags):
    return alone(names, *calls, within="linalg.", **flags)


def _without_phases(eig, matrix):
    values, vectors = eig(matrix)
    return values, vectors.abs()


def _with_rule_of_inverse(attach, matrix):
    inverse = matrix.detach().inverse()
    return attach("LinalgInvExBackward0", [matrix], [inverse], [], ())


# fmt: off
TABLE = [
    every_form("matmul", call(VECTOR, VECTOR), call(MATRIX, VECTOR), call(VECTOR, RIGHT),
               call(MATRIX, RIGHT), call(CUBE, RIGHT), call(MATRIX, RIGHTS), call(CUBE, RIGHTS),
               call(COMPLEX, complex_valued(4, 2))),
    every_form("mm spmm", call(MATRIX, RIGHT)),
    every_form("mv", call(MATRIX, VECTOR)),
    every_form("bmm", call(CUBE, RIGHTS)),
    every_form("dot vdot", call(VECTOR, VECTOR), call(complex_valued(3), complex_valued(3))),
    every_form("outer", call(VECTOR, real(3))),
    every_form("inner", call(VECTOR, VECTOR), call(CUBE, MATRIX)),
    every_form("kron", call(MATRIX, SIDES), call(VECTOR, SIDES)),
    every_form("addmm", call(SIDES, MATRIX, RIGHT), call(SIDES, MATRIX, RIGHT, beta=0.5, alpha=2)),
    alone("addmm", call(real(2), MATRIX, RIGHT)),
    every_form("addmv", call(real(3), MATRIX, VECTOR, beta=0.5, alpha=2)),
    every_form("addr", call(MATRIX, real(3), VECTOR, beta=0.5, alpha=2)),
    every_form("addbmm", call(SIDES, CUBE, RIGHTS, beta=0.5, alpha=2)),
    every_form("baddbmm", call(real(2, 3, 2), CUBE, RIGHTS, beta=0.5, alpha=2)),
    alone("baddbmm", call(real(2), CUBE, RIGHTS)),
    every_form("cross", call(MATRIX, MATRIX, 0)),
    in_linalg("cross", call(real(2, 3), real(1, 3)), call(MATRIX, MATRIX, dim=0)),
    in_linalg("vecdot", call(MATRIX, VECTOR), call(COMPLEX, COMPLEX, dim=0)),
    in_linalg("multi_dot", call([MATRIX, RIGHT]), call([real(3), MATRIX, RIGHT])),
    alone("chain_matmul", call(SQUARE, MATRIX, RIGHT)),
    alone("einsum", call("ij,jk", MATRIX, RIGHT), call("ii->i", SQUARE),
          call("...j,j,ij->...i", CUBE, VECTOR, MATRIX)),
    private("_einsum", call("bij,bjk->bik", [CUBE, RIGHTS])),
    alone("tensordot", call(CUBE, MATRIX), call(CUBE, RIGHTS, ([0, 2], [0, 1]))),
    private("_tensordot", call(CUBE, RIGHTS, [2], [1])),

    in_linalg("inv inv_ex det slogdet matrix_exp eigvals cond", *SQUARES),
    in_linalg("eig", *SQUARES, differentiable=False),
    in_linalg("eig", call(A), around=_without_phases),
    every_form("inverse det slogdet logdet matrix_exp", *SQUARES),
    in_linalg("matrix_power", call(A, 3), call(BATCH, -2), call(A, 0), call(A, 1)),
    every_form("matrix_power", call(A, 2)),
    in_linalg("solve solve_ex", call(A, real(3)), call(BATCH, SIDES),
              call(A, real(2, 3), left=False)),
    in_linalg("solve_triangular", call(upper(3, 3), SIDES, upper=True),
              call(lower(2, 3, 3), real(2, 3), upper=False, left=False, unitriangular=True)),
    every_form("triangular_solve", call(SIDES, upper(3, 3)), call(SIDES, lower(3, 3), False, True)),
    in_linalg("cholesky cholesky_ex eigh eigvalsh", *SYMMETRIC),
    in_linalg("cholesky", call(positive_definite(3, 3), upper=True)),
    every_form("cholesky", *SYMMETRIC),
    every_form("cholesky_solve", call(SIDES, lower(3, 3)), call(SIDES, upper(2, 3, 3), True)),
    every_form("cholesky_inverse", call(lower(3, 3)), call(upper(2, 3, 3), True)),
    in_linalg("lu lu_factor lu_factor_ex svdvals pinv matrix_norm", *ANY_SHAPE),
    every_form("lu", call(A), call(BATCH, get_infos=True)),
    alone("lu_unpack", call(A, PIVOTS)),
    in_linalg("lu_solve", call(A, PIVOTS, SIDES),
              call(A, PIVOTS, real(2, 3), left=False, adjoint=True)),
    every_form("lu_solve", call(SIDES, A, PIVOTS)),
    in_linalg("ldl_factor ldl_factor_ex", *SYMMETRIC, differentiable=False),
    in_linalg("ldl_solve", call(lower(3, 3), IN_ORDER, SIDES), differentiable=False),
    in_linalg("qr", *ANY_SHAPE, call(WIDE, "complete")),
    in_linalg("qr", call(TALL, "r"), differentiable=False),
    every_form("qr svd pinverse", call(TALL)),
    every_form("geqrf", call(TALL), differentiable=False),
    private("_small_qr", call(TALL, "reduced"), differentiable=False),
    private("_small_svd", call(TALL, True, True), call(BATCH, False, False), differentiable=False),
    private("_small_eigh", call(positive_definite(2, 3, 3), True, False), differentiable=False),
    private("_small_eig", call(BATCH, False), differentiable=False),
    private("_small_matrix_exp", call(BATCH), differentiable=False),
    private("_small_least_squares", call(TALL, RIGHTS, 0.0, 1e-6), call(WIDE, None, 0.0, 1e-6),
            differentiable=False),
    in_linalg("householder_product", call(real(4, 3), real(3)), call(real(2, 4, 3), real(2, 2))),
    every_form("orgqr", call(real(4, 3), real(3))),
    every_form("ormqr", call(real(4, 3), real(3), RIGHT),
               call(real(4, 3), real(3), MATRIX, False, True)),
    in_linalg("svd", call(BATCH), call(TALL, False), call(WIDE, False)),
    in_linalg("lstsq", call(TALL, RIGHT), call(BATCH, real(2, 3, 2), driver="gelsd")),
    in_linalg("matrix_rank", call(TALL), call(BATCH, rtol=0.5), differentiable=False),
    in_linalg("pinv", call(positive_definite(3, 3), hermitian=True)),
    in_linalg("norm", call(CUBE), call(MATRIX, 1, 0), call(BATCH, 2, (1, 2), True)),
    in_linalg("matrix_norm", call(TALL, "nuc"), call(CUBE, 1, (0, 2), True)),
    in_linalg("cond", call(BATCH, "fro")),
    in_linalg("tensorinv", call(invertible(4, 4).then(lambda a: a.view(2, 2, 4).clone()))),
    in_linalg("tensorsolve", call(invertible(4, 4).then(lambda a: a.view(4, 2, 2).clone()),
                                  VECTOR)),
    in_linalg("diagonal", call(CUBE), call(MATRIX, offset=1)),
    in_linalg("vander", call(VECTOR), call(MATRIX, N=3)),
    alone("svd_lowrank pca_lowrank", call(TALL, 2), random=True),
    private("_sparse_times_dense", call(OFFSETS, COLUMNS, VECTOR, RIGHT, 2, 0),
            call(COLUMNS, COLUMNS, VECTOR, RIGHT, 4, None), **ON_ENTRIES),
    private("_sampled_product", call(COLUMNS, COLUMNS, RIGHT, RIGHT), **ON_ENTRIES),
    private("_extreme_entries", call(OFFSETS, COLUMNS, VECTOR, RIGHT, True), **ON_ENTRIES),
    private("_sparse_times_sparse", call([OFFSETS, listed([0, 1, 1, 0]), VECTOR],
                                         [OFFSETS, COLUMNS, VECTOR], 4), **ON_ENTRIES),
    private("_with_formula", call(constant(A)), around=_with_rule_of_inverse,
            bookkeeping=True),
]
# fmt: on

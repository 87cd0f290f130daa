"""Linear algebra on matrices and batches of them, real or complex."""

from .._C import _LinAlgError as LinAlgError
from .._C import linalg_cholesky as cholesky
from .._C import linalg_cholesky_ex as cholesky_ex
from .._C import linalg_cross as cross
from .._C import linalg_det as det
from .._C import linalg_inv as inv
from .._C import linalg_inv_ex as inv_ex
from .._C import linalg_lu as lu
from .._C import linalg_lu_factor as lu_factor
from .._C import linalg_lu_factor_ex as lu_factor_ex
from .._C import linalg_lu_solve as lu_solve
from .._C import linalg_slogdet as slogdet
from .._C import linalg_solve as solve
from .._C import linalg_solve_ex as solve_ex
from .._C import linalg_solve_triangular as solve_triangular
from .._C import linalg_vector_norm as vector_norm
from .._C import matmul
from ._functions import (
    diagonal,
    matrix_exp,
    matrix_power,
    multi_dot,
    tensorinv,
    tensorsolve,
    vander,
    vecdot,
)
from ._indefinite import ldl_factor, ldl_factor_ex, ldl_solve
from ._least_squares import lstsq, matrix_rank, pinv
from ._norms import cond, matrix_norm, norm
from ._orthogonal import householder_product, qr
from ._spectral import eig, eigh, eigvals, eigvalsh, svd, svdvals

__all__ = [
    "LinAlgError", "cholesky", "cholesky_ex", "cond", "cross", "det", "diagonal", "eig", "eigh",
    "eigvals", "eigvalsh", "householder_product", "inv", "inv_ex", "ldl_factor", "ldl_factor_ex",
    "ldl_solve", "lstsq", "lu", "lu_factor", "lu_factor_ex", "lu_solve", "matmul", "matrix_exp",
    "matrix_norm", "matrix_power", "matrix_rank", "multi_dot", "norm", "pinv", "qr", "slogdet",
    "solve", "solve_ex", "solve_triangular", "svd", "svdvals", "tensorinv", "tensorsolve", "vander",
    "vecdot", "vector_norm",
]  # fmt: skip

"""Reductions, scans, orderings and statistics."""

from math import inf

import rushlight as torch

from .sample import alone, call, every_form, methods, private
from .values import (
    COMPLEX,
    CUBE,
    MATRIX,
    NUMBER,
    SQUARE,
    VECTOR,
    constant,
    integers,
    invertible,
    listed,
    mask,
    positive,
    real,
    with_nan,
)

WHOLE = call(MATRIX)
ALONG_ONE = call(MATRIX, 0), call(CUBE, -2, keepdim=True)
ALONG_SEVERAL = *ALONG_ONE, call(CUBE, (0, 2))
SCANS = call(MATRIX, 0), call(CUBE, -1), call(NUMBER, 0)
HOLED, REPEATED, MASK = with_nan(3, 4), integers(3, 4, high=9), mask(3, 4)
SORTED, EDGES = MATRIX.then(lambda rows: rows.sort().values), listed([-1.0, 0.0, 0.5, 2.0])
FRACTIONS = listed([0.3, 0.8])

# fmt: off
TABLE = [
    every_form("sum mean amax amin", WHOLE, *ALONG_SEVERAL),
    every_form("sum mean", call(COMPLEX, 1), call(MATRIX, 1, dtype=torch.float64)),
    every_form("sum prod", call(REPEATED, 1), differentiable=False),
    every_form("prod", WHOLE, *ALONG_ONE),
    every_form("nansum nanmean", call(HOLED), call(HOLED, 1), call(HOLED, (0, 1), True)),
    private("_nansum", call(HOLED), call(HOLED, 1, True)),
    methods("sum_to_size", call(CUBE, (3, 1))),
    every_form("all any count_nonzero", call(MASK), call(MASK, 1), call(CUBE, (0, 2)),
               differentiable=False),
    every_form("all any", call(MASK, 0, True), differentiable=False),
    every_form("max min median", WHOLE, *ALONG_ONE),
    every_form("max min", call(MATRIX, VECTOR)),
    every_form("argmax argmin", WHOLE, *ALONG_ONE, differentiable=False),
    every_form("aminmax", WHOLE, call(MATRIX, dim=0), call(CUBE, dim=-1, keepdim=True)),
    every_form("var std var_mean std_mean", WHOLE, call(MATRIX, False), call(MATRIX, 1, False),
               call(CUBE, (0, 2), correction=2, keepdim=True)),
    every_form("norm", WHOLE, call(MATRIX, 1, 0), call(CUBE, 2.5, (0, 2), True),
               call(MATRIX, inf, 1), call(MATRIX, "fro"), call(invertible(3, 4), "nuc")),
    alone("linalg.vector_norm", WHOLE, call(MATRIX, 1, 0), call(CUBE, -inf, (0, 2), True),
          call(COMPLEX, 3, 1)),
    alone("frobenius_norm", call(CUBE, (0, 2)), call(MATRIX, (0, 1), True)),
    alone("nuclear_norm", call(invertible(3, 4)), call(invertible(2, 3, 4), (1, 2))),
    alone("norm_except_dim", call(CUBE), call(CUBE, 1, 1)),
    every_form("dist", call(MATRIX, VECTOR), call(MATRIX, MATRIX, 1)),
    every_form("renorm", call(MATRIX, 2, 0, 2.0)),
    every_form("logsumexp", *ALONG_SEVERAL),
    every_form("softmax log_softmax", call(MATRIX, 0), call(CUBE, -1)),
    every_form("trace", call(MATRIX)),

    every_form("cumsum cumprod logcumsumexp cummax cummin", *SCANS),
    alone("cumsum cumprod", call(REPEATED, 1), differentiable=False),
    private("cumsum_from_end", call(MATRIX, 1)),
    private("_recur_from_end", call(MATRIX, MATRIX, 1), differentiable=False),
    every_form("diff", WHOLE, call(CUBE, 2, 1), call(MATRIX, 1, 0, real(1, 4), real(2, 4))),
    alone("trapezoid cumulative_trapezoid", WHOLE, call(MATRIX, VECTOR),
          call(CUBE, dx=0.5, dim=1)),
    alone("gradient", WHOLE, call(MATRIX, spacing=(EDGES,), dim=1, edge_order=2)),

    every_form("sort", WHOLE, call(CUBE, 1, True), call(MATRIX, stable=True, dim=0)),
    every_form("argsort", WHOLE, call(CUBE, 1, True), differentiable=False),
    every_form("msort", WHOLE),
    every_form("topk", call(MATRIX, 2), call(CUBE, 2, 1, False)),
    every_form("kthvalue", call(MATRIX, 2), call(CUBE, 2, 1, True)),
    every_form("nanmedian", call(HOLED), call(HOLED, 1), call(HOLED, 0, True)),
    every_form("mode", WHOLE, *ALONG_ONE),
    every_form("quantile", call(MATRIX, 0.3), call(MATRIX, FRACTIONS, 1),
               call(CUBE, 0.3, 1, True, interpolation="nearest")),
    every_form("nanquantile", call(HOLED, 0.3), call(HOLED, FRACTIONS, 1, True)),
    alone("searchsorted", call(EDGES, MATRIX), call(SORTED, real(3, 2), right=True),
          call(EDGES, 0.25), call(EDGES, MATRIX, out_int32=True),
          call(listed([2.0, -1.0, 0.0]), VECTOR, sorter=listed([1, 2, 0])), differentiable=False),
    alone("bucketize", call(MATRIX, EDGES), call(MATRIX, EDGES, right=True, out_int32=True),
          differentiable=False),
    alone("isin", call(REPEATED, listed([1, 4, 5])), call(REPEATED, 3, invert=True),
          differentiable=False),
    every_form("unique unique_consecutive", call(REPEATED),
               call(REPEATED, return_inverse=True, return_counts=True),
               call(integers(6, 1, high=4), dim=0), data_dependent=True, differentiable=False),
    private("_count_in_bins", call(MATRIX, 4, -1.0, 2.0), differentiable=False),
    private("_distinct", call(REPEATED, True, True, True), data_dependent=True,
            differentiable=False),
    every_form("bincount", call(integers(4, high=9)), call(integers(4, high=9), VECTOR, 3),
               data_dependent=True, differentiable=False),
    every_form("histc", call(MATRIX, 4), call(MATRIX, 4, -1, 1), differentiable=False),
    every_form("histogram", call(MATRIX, 4), call(MATRIX, EDGES, weight=positive(3, 4)),
               call(MATRIX, 4, range=(-1, 1), density=True), differentiable=False),
    alone("histogramdd", call(real(6, 2), [2, 3]), differentiable=False),
    alone("segment_reduce", call(MATRIX, "sum", lengths=listed([1, 2])),
          call(VECTOR, "max", offsets=listed([0, 3, 4]))),
    every_form("cov", WHOLE, call(VECTOR, correction=0),
               call(MATRIX, fweights=listed([1, 2, 1, 3]), aweights=constant(positive(4)))),
    every_form("corrcoef", WHOLE),
    alone("pairwise_distance cosine_similarity", call(MATRIX, MATRIX), call(MATRIX, VECTOR)),
    alone("pdist", WHOLE, call(MATRIX, 1)),
    private("_euclidean_distances", call(MATRIX, real(2, 4))),
    alone("cdist", call(MATRIX, real(2, 4)), call(real(2, 2, 3), SQUARE, 1.5)),
]
# fmt: on

"""Reading and writing by indices and masks."""

import numpy as np

from .sample import alone, call, every_form, methods, private
from .values import CUBE, MATRIX, NUMBER, VECTOR, integers, listed, mask, real

ROWS, DISTINCT = listed([2, 0, 2]), listed([2, 0])
EACH, SPREAD = listed([[1, 1, 3], [0, 2, 0]]), listed([[1, 0, 3], [0, 2, 1]])
MASK, SOURCE, COUNTS = mask(3, 4), real(2, 3), integers(3, low=1, high=5)
SPARSE = mask(3, 4).then(lambda flags: flags.long())
REDUCTIONS = ("prod", "mean", "amax", "amin")

# fmt: off
TABLE = [
    *(
        alone(f"{owner}.__getitem__", call(MATRIX, 1), call(CUBE, np.s_[1, None, 1:, ::3]),
              call(MATRIX, ROWS), call(CUBE, (listed([0, 0, 1]), slice(1, None), ROWS)))
        + alone(f"{owner}.__getitem__", call(MATRIX, MASK), call(CUBE, (..., mask(4))),
                data_dependent=True)
        + alone(f"{owner}.__setitem__", call(MATRIX, 1, VECTOR), call(MATRIX, np.s_[1:, ::2], 1.5),
                call(MATRIX, DISTINCT, real(2, 4)), call(MATRIX, MASK, NUMBER), in_place=True)
        for owner in ("Tensor", "_C")
    ),
    every_form("gather", call(MATRIX, 1, EACH), call(VECTOR, 0, ROWS)),
    every_form("index_select", call(MATRIX, 0, ROWS), call(CUBE, -1, ROWS)),
    every_form("take", call(MATRIX, EACH)),
    every_form("take_along_dim", call(real(2, 4), EACH, 1), call(MATRIX, EACH)),
    every_form("masked_select", call(MATRIX, MASK), call(VECTOR, MASK), data_dependent=True),
    every_form("scatter", call(MATRIX, 1, SPREAD, SOURCE), call(MATRIX, 1, EACH, 1.5)),
    every_form("scatter", call(MATRIX, 1, EACH, SOURCE, reduce="add"),
               call(MATRIX, 1, EACH, 1.5, reduce="multiply")),
    every_form("scatter_add", call(MATRIX, 1, EACH, SOURCE), call(VECTOR, 0, ROWS, real(3))),
    every_form("scatter_reduce", *(
        call(MATRIX, 1, EACH, SOURCE, reduce, include_self=included)
        for reduce in ("sum", *REDUCTIONS) for included in (True, False)
    )),
    private("_scatter_combine", call(MATRIX, 1, EACH, SOURCE, "prod")),
    every_form("index_reduce", *(call(MATRIX, 0, ROWS, MATRIX, reduce) for reduce in REDUCTIONS),
               call(MATRIX, 1, ROWS, real(3, 3), "mean", include_self=False)),
    every_form("index_add", call(MATRIX, 0, ROWS, MATRIX),
               call(MATRIX, 1, DISTINCT, real(3, 2), alpha=2)),
    every_form("index_copy", call(MATRIX, 1, DISTINCT, real(3, 2))),
    every_form("index_fill", call(MATRIX, 1, ROWS, 1.5), call(MATRIX, 0, ROWS, NUMBER)),
    every_form("index_put", call(MATRIX, (DISTINCT,), VECTOR), call(MATRIX, (MASK,), NUMBER),
               call(MATRIX, (ROWS, ROWS), real(3), True)),
    every_form("put", call(MATRIX, DISTINCT, real(2)), call(MATRIX, ROWS, real(3), True)),
    every_form("masked_scatter", call(MATRIX, MASK, CUBE), call(MATRIX, mask(4), MATRIX)),
    every_form("repeat_interleave", call(MATRIX, 2), call(MATRIX, 2, 1),
               call(MATRIX, ROWS, 0, output_size=4)),
    every_form("repeat_interleave", call(MATRIX, COUNTS, 0), data_dependent=True),
    alone("repeat_interleave", call(COUNTS), data_dependent=True, differentiable=False),
    every_form("nonzero argwhere", call(SPARSE), data_dependent=True, differentiable=False),
    every_form("nonzero", call(SPARSE, as_tuple=True), data_dependent=True, differentiable=False),
    alone("where", call(MASK), data_dependent=True, differentiable=False),
    every_form("nonzero_static", call(SPARSE, size=5), differentiable=False),
    alone("unravel_index", call(EACH, (2, 2)), differentiable=False),
    alone("nn.functional.one_hot", call(EACH, 5), differentiable=False),
    alone("nn.functional.one_hot", call(integers(2, high=9)), data_dependent=True,
          differentiable=False),
    methods("__contains__", call(MATRIX, 1.5), reads_data=True, differentiable=False),
]
# fmt: on

"""Tensors made from shapes, numbers and Python data."""

from dataclasses import replace

import numpy as np

from .sample import alone, call, methods, private
from .values import DTYPE, MATRIX, NUMBER, constant, fresh

# fmt: off
_GROUPS = [
    alone("empty", call(2, 3), call((), dtype=DTYPE), uninitialized=True),
    alone("empty_strided", call((2, 3), (1, 2)), uninitialized=True),
    alone("empty_permuted", call((2, 3, 4), (2, 0, 1)), uninitialized=True),
    alone("empty_like", call(MATRIX), uninitialized=True),
    methods("new_empty", call(MATRIX, (2, 3)), uninitialized=True),
    methods("new_empty_strided", call(MATRIX, (2, 3), (1, 2)), uninitialized=True),
    alone("zeros ones", call(2, 3), call((4,), dtype=DTYPE)),
    alone("full", call((2, 3), 1.5), call((4,), 7), call((), 1.5, dtype=DTYPE)),
    alone("zeros_like ones_like", call(MATRIX)),
    alone("full_like", call(MATRIX, 1.5)),
    methods("new_zeros new_ones", call(MATRIX, (2, 3))),
    methods("new_full", call(MATRIX, (2, 3), 1.5)),
    methods("new_tensor new", call(MATRIX, [[1.0, 2.0]])),
    alone("tensor as_tensor", call([[1.0, 2.0]], dtype=DTYPE), call([1, 2, 3])),
    alone("from_numpy", call(fresh(lambda: np.arange(6.0).reshape(2, 3)))),
    alone("scalar_tensor", call(1.5, dtype=DTYPE)),
    alone("arange", call(6), call(0.1, 1.25, 0.2), call(5, -1, -1, dtype=DTYPE)),
    alone("range", call(1, 6), call(0.0, 1.25, 0.25, dtype=DTYPE)),
    alone("linspace logspace", call(0.1, 1.3, 6), call(-1, 1, 4, dtype=DTYPE)),
    alone("linspace logspace", call(constant(NUMBER), 3.0, 6), differentiable=False),
    alone("eye", call(3), call(2, 3, dtype=DTYPE)),
    private("_triangle_indices", call(3, 4, 1, True)),
    alone("tril_indices triu_indices", call(3, 4), call(4, 3, -1)),
    alone("bartlett_window blackman_window hamming_window hann_window kaiser_window",
          call(6), call(5, False, dtype=DTYPE)),
    alone("bartlett blackman cosine exponential gaussian general_hamming hamming hann kaiser "
          "nuttall", call(6), call(5, sym=False, dtype=DTYPE), within="signal.windows."),
    alone("signal.windows.general_cosine", call(6, a=[0.5, 0.3, 0.2])),
    alone("fftfreq rfftfreq", call(6), call(7, 0.3, dtype=DTYPE), within="fft."),
]
# fmt: on
TABLE = [[replace(sample, differentiable=False) for sample in group] for group in _GROUPS]

"""Tensors that store only some of their elements, as coordinates or compressed rows or columns."""

from .._compat.tensor_types import make_tensor_types as _make_tensor_types
from . import _arithmetic, _shaping
from ._construction import check_sparse_tensor_invariants, spdiags
from ._products import addmm, mm, sampled_addmm
from ._reductions import log_softmax, softmax, sum

__all__ = [
    "addmm", "check_sparse_tensor_invariants", "log_softmax", "mm", "sampled_addmm", "softmax",
    "spdiags", "sum",
]  # fmt: skip

_TYPES = _make_tensor_types(__name__, "cpu", is_sparse=True)
BFloat16Tensor = _TYPES["BFloat16Tensor"]
ByteTensor, CharTensor = _TYPES["ByteTensor"], _TYPES["CharTensor"]
DoubleTensor, FloatTensor = _TYPES["DoubleTensor"], _TYPES["FloatTensor"]
HalfTensor, IntTensor = _TYPES["HalfTensor"], _TYPES["IntTensor"]
LongTensor, ShortTensor = _TYPES["LongTensor"], _TYPES["ShortTensor"]

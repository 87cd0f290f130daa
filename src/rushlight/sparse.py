"""Sparse tensors, which are absent. Their types exist for annotations and `isinstance`."""

from ._compat.absent import Absent, refusing

addmm = refusing("sparse.addmm", NotImplementedError)
log_softmax = refusing("sparse.log_softmax", NotImplementedError)
mm = refusing("sparse.mm", NotImplementedError)
sampled_addmm = refusing("sparse.sampled_addmm", NotImplementedError)
softmax = refusing("sparse.softmax", NotImplementedError)
spdiags = refusing("sparse.spdiags", NotImplementedError)
sum = refusing("sparse.sum", NotImplementedError)


class BoolTensor(Absent):
    """Sparse tensors of bool."""


class ByteTensor(Absent):
    """Sparse tensors of uint8."""


class CharTensor(Absent):
    """Sparse tensors of int8."""


class ShortTensor(Absent):
    """Sparse tensors of int16."""


class IntTensor(Absent):
    """Sparse tensors of int32."""


class LongTensor(Absent):
    """Sparse tensors of int64."""


class HalfTensor(Absent):
    """Sparse tensors of float16."""


class BFloat16Tensor(Absent):
    """Sparse tensors of bfloat16."""


class FloatTensor(Absent):
    """Sparse tensors of float32."""


class DoubleTensor(Absent):
    """Sparse tensors of float64."""

"""Sparse tensors, which are absent. Their types exist for annotations and `isinstance`."""

from ._absent import refusing, refusing_class
from ._constants import LEGACY_NAMES

globals().update(
    (f"{name}Tensor", refusing_class(f"sparse.{name}Tensor", NotImplementedError))
    for dtype, name in LEGACY_NAMES.items()
    if not dtype.is_complex
)
globals().update(
    (name, refusing(f"sparse.{name}", NotImplementedError))
    for name in ["addmm", "log_softmax", "mm", "sampled_addmm", "softmax", "spdiags", "sum"]
)

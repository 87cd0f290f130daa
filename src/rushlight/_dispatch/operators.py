"""Python's operators, where an operand is an array or something that may take the call over."""

from __future__ import annotations

import sys

from .. import _C
from .._C import Tensor
from .torch_function import DECLARED_METHODS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_REFLECTED = {
    "sub": "__rsub__", "true_divide": "__rtruediv__", "floor_divide": "__rfloordiv__",
    "remainder": "__rmod__", "pow": "__rpow__", "matmul": "__rmatmul__",
    "bitwise_left_shift": "__rlshift__", "bitwise_right_shift": "__rrshift__",
}  # fmt: skip

# What `__torch_function__` is shown, where that is not the method that does the work.
_OFFERED = {
    "eq": "__eq__", "true_divide": "div", "true_divide_": "div_", "floor_divide": "__floordiv__",
    "bitwise_and": "__and__", "bitwise_or": "__or__", "bitwise_xor": "__xor__",
    "bitwise_and_": "__iand__", "bitwise_or_": "__ior__", "bitwise_xor_": "__ixor__",
    "bitwise_left_shift": "__lshift__", "bitwise_right_shift": "__rshift__",
    "bitwise_left_shift_": "__ilshift__", "bitwise_right_shift_": "__irshift__",
}  # fmt: skip


def _is_number(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return isinstance(value, int | float | complex) or (
        numpy is not None and isinstance(value, numpy.number | numpy.bool_)
    )


def _call_with_array(name: str, left: Any, right: Any) -> Any:
    """An operator between a tensor and an array, which promotes as NumPy does."""
    numpy = sys.modules.get("numpy")
    tensor, array = (left, right) if isinstance(left, Tensor) else (right, left)
    if numpy is None or not isinstance(array, numpy.ndarray) or array.dtype.kind not in "biufc":
        return NotImplemented
    # As in PyTorch, `tensor += array` falls back on `+`, and so makes a new tensor.
    if name.endswith("_"):
        return NotImplemented
    own = str(tensor.dtype).rpartition(".")[2]
    common = numpy.result_type(array.dtype, "float32" if own == "bfloat16" else own)
    if name == "true_divide" and common.kind in "biu":
        common = numpy.float64
    other = _C.from_numpy(numpy.array(array, common, order="C"))
    tensor = tensor.to(other.dtype)
    return call_operator(name, *((tensor, other) if array is right else (other, tensor)))


def call_operator(name: str, left: Any, right: Any) -> Any:
    """An operator with an operand that is neither a plain tensor nor a number, or under a mode."""
    other = right if isinstance(left, Tensor) else left
    is_operand = isinstance(other, Tensor) or (name != "matmul" and _is_number(other))
    if not is_operand and not hasattr(type(other), "__torch_function__"):
        return _call_with_array(name, left, right)
    try:
        if isinstance(left, Tensor):
            if name in _OFFERED and _C._has_torch_function(both := (left, right)):
                return _C._offer_call(DECLARED_METHODS[_OFFERED[name]], both, both, {})
            return DECLARED_METHODS[name](left, right)
        if _C._has_torch_function(swapped := (right, left)):
            return _C._offer_call(
                DECLARED_METHODS[_REFLECTED.get(name, name)], swapped, swapped, {}
            )
        return getattr(_C, name)(left, right)
    except TypeError:
        # A look-alike that declined may still have a reflected operator.
        if is_operand:
            raise
        return NotImplemented

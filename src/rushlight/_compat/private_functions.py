"""Private functions at the top of PyTorch that libraries call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Tensor
from .._core.constants import DTYPES, dtype

Message = Callable[[], str] | None


def _check_with(error_type: type[Exception], cond: bool, message: Message = None) -> None:
    """Raise `error_type`, with the text that `message` makes, unless `cond` holds."""
    if not isinstance(cond, bool):
        raise TypeError(f"cond must be a bool, but got {type(cond)}")
    if not cond:
        raise error_type(message() if message else "Expected cond to be True, but got False")


def _check_index(cond: bool, message: Message = None) -> None:
    """`_check_with` IndexError."""
    _check_with(IndexError, cond, message)


def _check_value(cond: bool, message: Message = None) -> None:
    """`_check_with` ValueError."""
    _check_with(ValueError, cond, message)


def _check_type(cond: bool, message: Message = None) -> None:
    """`_check_with` TypeError."""
    _check_with(TypeError, cond, message)


def _check_not_implemented(cond: bool, message: Message = None) -> None:
    """`_check_with` NotImplementedError."""
    _check_with(NotImplementedError, cond, message)


def _check_is_size(i: int, message: Message = None, *, max: int | None = None) -> None:
    """Raise RuntimeError unless `i` is at least 0, and at most any `max`."""
    _check_with(RuntimeError, i >= 0 and (max is None or i <= max), message)


def _check_tensor_all_with(
    error_type: type[Exception], cond: Tensor, message: Message = None
) -> None:
    """`_check_with` that every element is True."""
    if not isinstance(cond, Tensor) or cond.dtype is not DTYPES["bool"]:
        raise TypeError("cond must be a tensor of bool")
    _check_with(error_type, bool(cond.all()), message)


def _check_tensor_all(cond: Tensor, message: Message = None) -> None:
    """`_check_tensor_all_with` RuntimeError."""
    _check_tensor_all_with(RuntimeError, cond, message)


def _assert_async(
    input: Tensor, assert_msg: str = "Expected a nonzero value, but got zero"
) -> None:
    """Raise RuntimeError if the tensor's one element is zero."""
    if not input.is_meta and not input:
        raise RuntimeError(assert_msg)


def _disable_dynamo(fn: Any = None, recursive: bool = True) -> Any:
    """`fn` itself, or a decorator that gives it."""
    return _disable_dynamo if fn is None else fn


def _has_compatible_shallow_copy_type(input: Tensor, other: Tensor) -> bool:
    """Whether `input.data = other` is allowed."""
    return input.layout == other.layout and input.device == other.device


def _is_functional_tensor(tensor: Tensor) -> bool:
    """False: `functionalize` wraps no tensors."""
    return False


def _shape_as_tensor(input: Tensor) -> Tensor:
    """The sizes, as int64."""
    return _C.tensor(input.shape, dtype=DTYPES["int64"], device="cpu")


def _softmax_backward_data(
    grad_output: Tensor, output: Tensor, dim: int, input_dtype: dtype
) -> Tensor:
    """The gradient for the input of a softmax that gave `output`."""
    return (output * (grad_output - (grad_output * output).sum(dim, True))).to(input_dtype)

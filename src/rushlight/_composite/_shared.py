"""The checks and dtype rules that several composites follow."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .._core.constants import NAMED
from .._core.define import FUNCTIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def check_tensors(operation: str, *values: object) -> None:
    """Raise unless every value is a tensor."""
    for value in values:
        if not isinstance(value, Tensor):
            raise TypeError(f"{operation}() expected a Tensor, but got {type(value).__name__}")


def spread_or_listed(arguments: Sequence[Any]) -> Sequence[Tensor]:
    """The tensors, as yet unchecked, of a call that takes them one by one or as one list."""
    is_listed = len(arguments) == 1 and isinstance(arguments[0], (list, tuple))
    return arguments[0] if is_listed else arguments


def check_real(operation: str, *tensors: Tensor) -> None:
    """Raise unless every value is a tensor that is not complex."""
    for tensor in tensors:
        if not isinstance(tensor, Tensor) or tensor.is_complex():
            check_tensors(operation, *tensors)
            raise NotImplementedError(f"{operation} is not implemented for {tensor.dtype}")


def as_inexact(input: Tensor) -> Tensor:
    """`input`, with integers and bools cast to the default floating dtype."""
    if input.is_floating_point() or input.is_complex():
        return input
    return _C.true_divide(input, 1)


def widened(input: Tensor) -> Tensor:
    """A floating-point or complex tensor in at least single precision."""
    return input.float() if input.element_size() < 4 else input


def laid_out_like(result: Tensor, input: Tensor) -> Tensor:
    """A contiguous `result`, copied to have its channels last if `input` has them so."""
    if not _C._is_like_channels_last(input):
        return result
    layout = NAMED["channels_last" if input.dim() == 4 else "channels_last_3d"]
    return result.to(memory_format=layout)


def export_in_place(*names: str) -> None:
    """Make these in-place methods functions of the package too."""
    FUNCTIONS.update({name: getattr(Tensor, name) for name in names})


def raised_to(tensor: Tensor, least: float) -> Tensor:
    """`clamp(min=least)`, with the derivative of the identity."""
    return _C.where(tensor < least, tensor - tensor.detach() + least, tensor)

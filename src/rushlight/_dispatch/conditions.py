"""Questions about elements, for a check, a bound, or a choice between two ways to one result.

Unlike `bool(condition.any())`, they serve any tensor that a composite may meet. Under `vmap` they
speak for the whole batch, and nothing holds of a meta tensor.
"""

from __future__ import annotations

from .._C import Tensor, _broadcast_tensors
from .primitives import primitive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@primitive("Elementwise")
def anywhere(condition: Tensor) -> bool:
    """Whether any element is true."""
    return not condition.is_meta and bool(condition.any())


@primitive("Elementwise")
def greatest(counts: Tensor, on_meta: int) -> int:
    """The largest of some whole numbers, or 0 if there are none."""
    return on_meta if counts.is_meta else int(counts.max()) if counts.numel() else 0


@primitive("Elementwise")
def _first_where(values: Tensor, condition: Tensor) -> Any:
    values, condition = _broadcast_tensors((values, condition))
    return values[condition][0].item()


def first_where(values: Tensor, condition: Tensor) -> Any:
    """For a message, one of `values` at which `condition` holds, as it must somewhere."""
    return _first_where(values.detach(), condition)

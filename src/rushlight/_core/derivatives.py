"""For a composite that has a quicker way when no derivative is wanted."""

from .. import _C
from .._C import Tensor


def may_be_differentiated(tensor: Tensor) -> bool:
    """In either mode. Forward mode does not show in `requires_grad`."""
    if tensor.requires_grad:
        return True
    handlers = _C._handlers()
    return bool(handlers) and any(isinstance(each, _C._DualLevel) for each in handlers)

"""The `out=` of an operation that is written in Python."""

from __future__ import annotations

from .. import _C
from .._C import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_OPTIONS = ("dtype", "device", "layout", "requires_grad", "pin_memory", "memory_format")


def call_with_out(
    operation: Any, definition: Callable[..., Any], args: Any, kwargs: dict[str, Any], out: Any
) -> Any:
    """Call the definition as the operation's rule for `out` says, and write its result there."""
    name, rule = operation.__name__, operation.out_rule
    if rule not in ("sets_dtype", "flat"):
        return _C._deliver(definition(*args, **kwargs), out, name, rule)
    if not isinstance(out, Tensor):
        raise TypeError(f"{name}(): argument 'out' must be Tensor, not {type(out).__name__}")
    # A dtype that was given stands, and delivery refuses it if `out` has another.
    settled = kwargs | {"dtype": kwargs.get("dtype") or out.dtype}
    if not operation.is_factory:
        return _C._deliver(definition(*args, **settled), out, name, rule)
    result = definition(*args, **settled | {"device": out.device, "requires_grad": False})
    options = {key: kwargs[key] for key in _OPTIONS if key in kwargs}
    return _C._deliver_from_factory(result, out, name, rule, **options)

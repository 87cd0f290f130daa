"""`Tensor(...)` and the other constructors from before `tensor()`."""

from __future__ import annotations

from . import _C, _constants
from ._C import Size, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _from_arguments(args: tuple[Any, ...], dtype: _constants.dtype, device: Any) -> Tensor:
    if len(args) != 1:
        return _C.empty(args or 0, dtype=dtype, device=device)
    (data,) = args
    if isinstance(data, Tensor):
        return data[...]
    if type(data) is Size or not (hasattr(data, "__len__") or isinstance(data, float)):
        return _C.empty(data, dtype=dtype, device=device)
    if isinstance(data, float):
        raise TypeError(f"new(): data must be a sequence (got {type(data).__name__})")
    return _C.as_tensor(data, dtype, device)


def construct(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Tensor:
    """What `Tensor(...)` makes of sizes, a sequence, an array or a tensor."""
    if kwargs and kwargs.keys() != {"device"}:
        raise TypeError(f"new() takes only the keyword 'device', not {list(kwargs)}")
    made = _from_arguments(args, _C.get_default_dtype(), kwargs["device"] if kwargs else "cpu")
    return made if cls is Tensor else _C._alias_of_class(cls, made)

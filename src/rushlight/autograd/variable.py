"""`Variable`, from when tensors and the things that autograd follows were separate."""

from __future__ import annotations

from .. import _C
from .._C import Tensor

__all__ = ["Variable", "VariableMeta"]


class VariableMeta(type):
    """Makes every tensor an instance of `Variable`."""

    # `type` has no signature for `help()` to inherit.
    def __init__(
        cls, name: str, bases: tuple[type, ...], namespace: dict[str, object], /, **options: object
    ) -> None:
        super().__init__(name, bases, namespace, **options)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=VariableMeta):
    """`Variable(data)` is a plain tensor: a new leaf over the memory of `data`."""

    def __new__(  # type: ignore[misc]
        cls, data: Tensor | None = None, requires_grad: bool = False, volatile: bool = False
    ) -> Tensor:
        if volatile:
            import warnings

            warnings.warn("volatile has no effect; use `with torch.no_grad():`", stacklevel=2)
        if data is None:
            data = _C.empty(0)
        if not isinstance(data, Tensor):
            raise TypeError(f"Variable data has to be a tensor, but got {type(data).__name__}")
        return data.detach().requires_grad_(bool(requires_grad))

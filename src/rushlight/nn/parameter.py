"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

from collections import OrderedDict
from copy import deepcopy
from typing import Any, ClassVar, Self, TypeGuard, cast

import rushlight as torch

from .. import _C
from .._C import Tensor

__all__ = [
    "Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter",
    "UninitializedTensorMixin", "is_lazy",
]  # fmt: skip


class _ParameterMeta(type):
    def __instancecheck__(cls, instance: object) -> bool:
        if type.__instancecheck__(cls, instance):
            return True
        # A parameter made from another subclass of Tensor keeps that class, and carries a mark.
        return cls is Parameter and isinstance(instance, Tensor) and hasattr(instance, "_is_param")


class Parameter(Tensor, metaclass=_ParameterMeta):
    """A leaf over the memory of `data` that appears in its module's `parameters()`."""

    __torch_function__: ClassVar[Any] = _C._disabled_torch_function_impl

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if data is None:
            data = _C.empty(0)
        if not isinstance(data, Tensor):
            raise TypeError(f"Parameter() takes a Tensor, not {type(data).__name__}")
        if type(data) in (Tensor, Parameter):
            return cast(Self, _C._alias_of_class(cls, data).requires_grad_(requires_grad))
        marked = data.detach().requires_grad_(requires_grad)
        if type(marked) is not type(data):
            raise RuntimeError(
                f"cannot make a Parameter of a {type(data).__name__}, since its detach() returns "
                f"a {type(marked).__name__}"
            )
        vars(marked)["_is_param"] = True
        return cast(Self, marked)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        if id(self) not in memo:
            twin = _C._alias_of_class(type(self), self.data.clone())
            memo[id(self)] = twin.requires_grad_(self.requires_grad)
            if state := vars(self):
                vars(twin).update(deepcopy(state, memo))
        return memo[id(self)]

    def __repr__(self) -> str:  # type: ignore[override]
        return f"Parameter containing:\n{super().__repr__()}"

    def __reduce_ex__(self, protocol: Any) -> Any:
        from .. import _utils

        arguments: tuple[Any, ...] = (self.data, self.requires_grad, OrderedDict())
        if state := vars(self):
            return _utils._rebuild_parameter_with_state, (*arguments, state)
        return _utils._rebuild_parameter, arguments


class _BufferMeta(type):
    def __instancecheck__(cls, instance: object) -> bool:
        if type.__instancecheck__(cls, instance):
            return True
        return cls is Buffer and isinstance(instance, Tensor) and hasattr(instance, "_is_buffer")


class Buffer(Tensor, metaclass=_BufferMeta):
    """Marks `data` so that assigning it to a module registers it as a buffer."""

    __torch_function__: ClassVar[Any] = _C._disabled_torch_function_impl
    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        if data is None:
            data = _C.empty(0)
        marked: Any = data.detach().requires_grad_(data.requires_grad)
        marked.persistent, marked._is_buffer = persistent, True
        return marked


class UninitializedTensorMixin:
    """A tensor whose shape is not known yet. It refuses all work until `materialize` is called."""

    cls_to_become: ClassVar[type]
    data: Any
    _ALLOWED = frozenset({
        "__hash__", "__get__", "__set__", "size", "copy_", "is_complex", "is_floating_point",
        "half", "bfloat16", "float", "double", "char", "short", "int", "long", "cuda", "cpu", "to",
        "get_device", "requires_grad_",
    })  # fmt: skip

    def materialize(self, shape: Any, device: Any = None, dtype: Any = None) -> None:
        """Allocate unset elements of this shape, and become an ordinary parameter or buffer."""
        old = self.data
        self.data = _C.empty(shape, device=device or old.device, dtype=dtype or old.dtype)
        self.__class__ = self.cls_to_become

    @property
    def shape(self) -> Any:
        """Raises, since the shape is not known yet."""
        raise RuntimeError(
            f"an {type(self).__name__} has no shape yet; run its module forward, or load a state "
            "dict, first"
        )

    def share_memory_(self) -> Any:
        """Raises, since there are no elements yet."""
        raise RuntimeError(f"an {type(self).__name__} has no memory to share yet")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        this: Any = self
        return type(self), (this.requires_grad, None, this.dtype)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        this: Any = self
        return memo.setdefault(id(self), type(this)(this.requires_grad, this.device, this.dtype))

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", repr(func))
        if name not in cls._ALLOWED:
            raise ValueError(
                f"{name}: attempted to use an uninitialized parameter; run its module forward, or "
                "load a state dict, first"
            )
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **(kwargs or {}))


def is_lazy(param: object) -> TypeGuard[UninitializedParameter | UninitializedBuffer]:
    """Whether this is a parameter or buffer that has no shape yet."""
    return isinstance(param, UninitializedTensorMixin)


class UninitializedParameter(UninitializedTensorMixin, Parameter):  # type: ignore[misc]
    """A parameter of a lazy module, before its first input."""

    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> Self:
        return Parameter.__new__(cls, _C.empty(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(UninitializedTensorMixin, Tensor):  # type: ignore[misc]
    """A buffer of a lazy module, before its first input."""

    cls_to_become = Tensor

    def __new__(
        cls,
        requires_grad: bool = False,
        device: Any = None,
        dtype: Any = None,
        persistent: bool = True,
    ) -> Self:
        buffer: Any = _C._alias_of_class(cls, _C.empty(0, device=device, dtype=dtype))
        buffer.persistent, buffer._is_buffer = persistent, True
        return buffer.requires_grad_(requires_grad)

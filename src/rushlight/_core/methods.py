"""The methods of `Tensor` that connect it to Python and to other libraries."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .define import attach, composite
from .printing import tensor_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

method = composite(function=False)


@method
def __repr__(self: Tensor, *, tensor_contents: str | None = None) -> str:
    return tensor_text(self, tensor_contents)


@method
def __format__(self: Tensor, format_spec: str) -> str:
    # A sample under `vmap` has no one value, but can be shown as it prints.
    has_value = not self.is_meta and (format_spec or self._payload is None)
    if self.dim() == 0 and has_value and type(self) is Tensor:
        return format(self.item(), format_spec)
    return object.__format__(self, format_spec)


@method
def __complex__(self: Tensor) -> complex:
    if self.numel() != 1:
        raise ValueError(
            f"only one element tensors can be converted to a number, not shape {list(self.shape)}"
        )
    return complex(self.item())


@method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    array = self.numpy()
    return array if dtype is None and not copy else array.__array__(dtype, copy=copy)


@method
def __array_wrap__(
    self: Tensor, array: Any, context: Any = None, return_scalar: bool = False
) -> Tensor:
    # As in PyTorch, NumPy's predicates give uint8.
    return _C.from_numpy(array.astype("uint8") if array.dtype == bool else array)


def __reduce_ex__(self: Tensor, protocol: int) -> tuple[Any, ...]:
    from .._tensor import reduce_tensor

    return reduce_tensor(self)


def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    from .._tensor import copy_tensor

    return copy_tensor(self, memo)


@method
def cuda(self: Tensor, device: Any = None, non_blocking: bool = False, **options: Any) -> Tensor:
    """Raises, as there is no GPU."""
    return self.to("cuda", non_blocking=non_blocking, **options)


@method
def pin_memory(self: Tensor, device: Any = None) -> Tensor:
    """Raises, as pinning needs an accelerator."""
    raise RuntimeError("pin_memory needs an accelerator, and Rushlight has none")


@method
def is_pinned(self: Tensor, device: Any = None) -> bool:
    """False: pinning needs an accelerator."""
    return False


@composite()
def get_device(input: Tensor) -> int:
    """-1, the index of a device that is not an accelerator."""
    return -1


def _make_subclass(cls: type, data: Tensor, require_grad: bool = False) -> Tensor:
    """An instance of `cls` over the memory of `data`, with no history."""
    made = _C._alias_of_class(cls, data)
    made.requires_grad = require_grad
    return made


attach(
    Tensor,
    __reduce_ex__=__reduce_ex__,
    __deepcopy__=__deepcopy__,
    _make_subclass=staticmethod(_make_subclass),
    # Above an array's, so that NumPy leaves `array + tensor` to the tensor.
    __array_priority__=1000,
)

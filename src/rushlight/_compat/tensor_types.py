"""`Tensor(...)`, `FloatTensor` and the other spellings from before `tensor()` and dtypes."""

from __future__ import annotations

from .. import _C
from .._C import Size, Tensor
from .._core import constants
from .._core.constants import DTYPES, LEGACY_NAMES
from .._core.define import composite
from .._loading import callbacks
from ..storage import _STORAGE_TYPES, TypedStorage, UntypedStorage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STRIDED = constants.NAMED["strided"]
_TYPE_NAMES = {
    **{dtype: name.capitalize().replace("Uint", "UInt") for name, dtype in DTYPES.items()},
    DTYPES["complex32"]: "ComplexHalf",
    **LEGACY_NAMES,
}


def _from_arguments(args: tuple[Any, ...], dtype: constants.dtype, device: Any) -> Tensor:
    if len(args) != 1:
        return _C.empty(args or 0, dtype=dtype, device=device)
    (data,) = args
    if type(data) is list:
        return _C.as_tensor(data, dtype, device)
    if isinstance(data, Tensor):
        if data.dtype is not dtype:
            raise TypeError(f"new(): expected a tensor of {dtype}, not {data.dtype}; use to()")
        return data.view_as(data)
    if isinstance(data, TypedStorage | UntypedStorage):
        return _C.empty(0, dtype=dtype, device=device).set_(data)
    if type(data) is not Size and hasattr(data, "__len__"):
        return _C.as_tensor(data, dtype, device)
    if type(data) is not Size and not hasattr(data, "__index__"):
        raise TypeError(f"new(): data must be a sequence (got {type(data).__name__})")
    return _C.empty(data, dtype=dtype, device=device)


def _positional(args: tuple[Any, ...], size: Any, data: Any) -> tuple[Any, ...]:
    if bool(args) + (size is not None) + (data is not None) > 1:
        raise TypeError("new() takes sizes or data, not both")
    if size is not None:
        return (Size(size),)
    return args if data is None else (data,)


def _read_keywords(
    args: tuple[Any, ...],
    /,
    *,
    size: Any = None,
    data: Any = None,
    device: Any = "cpu",
    **others: Any,
) -> tuple[tuple[Any, ...], Any]:
    if others:
        raise TypeError(f"new() takes sizes or data, and a device; not {list(others)}")
    return _positional(args, size, data), device


def construct(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Tensor:
    """What `Tensor(...)` makes of sizes, a sequence, an array, a storage or a tensor."""
    device = "cpu"
    if kwargs:
        args, device = _read_keywords(args, **kwargs)
    dtype = args[0].dtype if args and isinstance(args[0], Tensor) else _C.get_default_dtype()
    made = _from_arguments(args, dtype, device)
    return made if cls is Tensor else _C._as_subclass(cls, made)


class tensortype(type):
    """The class of `FloatTensor` and its kin, which stand for a dtype on a device."""

    dtype: constants.dtype
    _device: constants.device
    layout: constants.layout
    is_sparse: bool

    @property
    def is_cuda(cls) -> bool:
        """Whether this stands for tensors on a GPU."""
        return cls._device.type == "cuda"

    def __instancecheck__(cls, instance: Any) -> bool:
        if not isinstance(instance, Tensor):
            return False
        is_alike = instance.dtype is cls.dtype and instance.layout is cls.layout
        return is_alike and instance.device == cls._device

    def __call__(
        cls,
        *args: Any,
        size: Any = None,
        data: Any = None,
        device: constants.device | str | None = None,
    ) -> Tensor:
        if device is not None and constants.device(device).type != cls._device.type:
            raise RuntimeError(f"{cls.__name__} makes tensors on {cls._device}, not on {device}")
        if size is not None or data is not None:
            args = _positional(args, size, data)
        if cls.is_sparse:
            return callbacks.construct_sparse(args, cls.dtype)
        return _from_arguments(args, cls.dtype, cls._device)


def make_tensor_types(module: str, device: str, is_sparse: bool = False) -> dict[str, tensortype]:
    """`FloatTensor` and its kin for one device, by name."""
    common = {"__module__": module, "_device": constants.device(device), "is_sparse": is_sparse}
    common["layout"] = constants.NAMED["sparse_coo" if is_sparse else "strided"]
    return {
        f"{name}Tensor": tensortype(
            f"{name}Tensor", (), common | {"dtype": dtype, "__doc__": f"Tensors of {dtype}."}
        )
        for dtype, name in LEGACY_NAMES.items()
        if not dtype.is_complex
    }


# `FloatTensor`, `FloatStorage` and their kin, for the top of the package.
CPU_TYPES = {
    **make_tensor_types("rushlight", "cpu"),
    **{kind.__name__: kind for kind in _STORAGE_TYPES.values()},
    "Storage": _STORAGE_TYPES[DTYPES["float32"]],
}


def _parse_type(kind: object) -> tuple[Any, constants.dtype]:
    """The device, or None to keep it, and the dtype that `kind` stands for."""
    if isinstance(kind, constants.dtype):
        return None, kind
    if isinstance(kind, tensortype):
        return kind._device, kind.dtype
    if kind is Tensor or kind == "torch.Tensor":
        return "cpu", _C.get_default_dtype()
    if not isinstance(kind, str):
        raise TypeError(f"expected a dtype, a tensor type or its name, not {kind!r}")
    for dtype, name in _TYPE_NAMES.items():
        if kind in (f"torch.{module}{name}Tensor" for module in ("", "cuda.", "sparse.")):
            return "cuda" if ".cuda." in kind else "cpu", dtype
    raise ValueError(f"invalid type: {kind!r}")


@composite(name="type", function=False)
def tensor_type(input: Tensor, dtype: object = None, non_blocking: bool = False, **to: Any) -> Any:
    """The name of the tensor's type, such as "torch.FloatTensor", or the tensor cast to one."""
    if dtype is None:
        module = "meta." if input.is_meta else "sparse." * (input.layout is not _STRIDED)
        return f"torch.{module}{_TYPE_NAMES[input.dtype]}Tensor"
    if (getattr(dtype, "is_sparse", False) or ".sparse." in str(dtype)) and not input.is_sparse:
        raise RuntimeError(f"type: a tensor becomes {dtype} only through to_sparse()")
    return input.to(*_parse_type(dtype), non_blocking, **to)


@composite(function=False)
def new(
    input: Tensor,
    *args: Any,
    size: Any = None,
    data: Any = None,
    device: constants.device | str | None = None,
) -> Tensor:
    """A tensor of the same dtype, from sizes, a sequence, an array, a storage or a tensor."""
    if size is not None or data is not None:
        args = _positional(args, size, data)
    if input.is_sparse:
        return callbacks.construct_sparse(args, input.dtype)
    return _from_arguments(args, input.dtype, device or input.device)


@composite(function=False)
def storage(input: Tensor) -> TypedStorage:
    """The memory that this tensor and its views share, as elements of its dtype."""
    return input.untyped_storage()._as(input.dtype)


def set_default_tensor_type(t: object, /) -> None:
    """`set_default_dtype`, given a tensor type or its name."""
    device, dtype = _parse_type(t)
    if device is None or str(device) != "cpu":
        raise TypeError(f"set_default_tensor_type: {t} is not a type of CPU tensor")
    _C.set_default_dtype(dtype)


def typename(obj: Any, /) -> str:
    """A tensor's type, or the qualified name of a class, a function or an object's class."""
    if isinstance(obj, Tensor):
        return obj.type()
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    module = getattr(named, "__module__", None)
    return named.__qualname__ if module in (None, "builtins") else f"{module}.{named.__qualname__}"

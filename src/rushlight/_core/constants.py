"""dtypes, devices, layouts and memory formats. Their codes are the enumerators of the core."""

from __future__ import annotations

import operator

from .. import _C

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self, TypeAlias

    DeviceLike: TypeAlias = "str | int | device"

_DTYPE, _DEVICE, _LAYOUT, _MEMORY_FORMAT = range(4)
_UNSUPPORTED = -1


class _Named:
    """A constant that prints and pickles as its name in the package."""

    __slots__ = ()
    _name: str

    def __new__(cls) -> Self:
        raise TypeError(f"cannot create 'torch.{cls.__name__}' instances")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"attribute {name!r} of {self} is not writable")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"attribute {name!r} of {self} is not writable")

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class dtype(_Named, _C._Constant):
    """The type of a tensor's elements."""

    __slots__ = ("_name", "is_complex", "is_floating_point", "is_signed", "itemsize")
    __module__ = "rushlight"
    is_complex: bool
    is_floating_point: bool
    is_signed: bool
    itemsize: int

    @property
    def abbr(self) -> str:
        """A short name, such as "f32"."""
        kind = "bf" if self._name == "bfloat16" else self._name[0]
        variant = "".join(self._name.split("_")[1:])
        return f"{kind}{4 if self._name.startswith('float4') else 8 * self.itemsize}{variant}"

    def to_real(self) -> dtype:
        """The dtype of a complex type's parts."""
        return DTYPES[f"float{4 * self.itemsize}"] if self.is_complex else self

    def to_complex(self) -> dtype:
        """The complex dtype whose parts hold this one."""
        if self.is_complex:
            return self
        if self._name not in ("float16", "bfloat16", "float32", "float64"):
            raise RuntimeError(f"{self} has no complex counterpart")
        return DTYPES["complex64" if self._name == "bfloat16" else f"complex{16 * self.itemsize}"]


class layout(_Named, _C._Constant):
    """How a tensor's elements are stored: `strided`, or only some of them, as in `sparse_coo`."""

    __slots__ = ("_name",)
    __module__ = "rushlight"

    def __reduce__(self) -> tuple[object, tuple[str]]:  # type: ignore[override]
        return _get_layout, (repr(self),)


def _get_layout(name: str) -> layout:
    if not isinstance(name, str):
        raise TypeError(f"a layout is named by a string, not a {type(name).__name__}")
    found = NAMED.get(name.removeprefix("torch."))
    if not isinstance(found, layout):
        raise ValueError(f"{name!r} is not a layout")
    return found


# Where PyTorch's pickles look for it.
_get_layout.__module__ = "rushlight.serialization"


class memory_format(_Named, _C._Constant):
    """The order of a tensor's dimensions in memory."""

    __slots__ = ("_name",)
    __module__ = "rushlight"


_DEVICE_CODES = {"cpu": 0, "meta": 1} | dict.fromkeys(
    [
        "cuda", "mps", "xpu", "xla", "hpu", "mtia", "ipu", "hip", "maia", "vulkan", "lazy", "ve",
        "fpga", "privateuseone", "mkldnn", "opengl", "opencl", "ideep",
    ],
    _UNSUPPORTED,
)  # fmt: skip


def _is_plain_number(text: str) -> bool:
    return text.isdecimal() and str(int(text)) == text


class device(_C._Constant):
    """Where a tensor lives: `cpu`, or `meta` for nowhere. Others can be named but not used."""

    __slots__ = ("_index", "_type")
    __module__ = "rushlight"
    _index: int | None
    _type: str

    def __new__(
        cls,
        type: DeviceLike | None = None,
        index: int | None = None,
        *,
        device: DeviceLike | None = None,
    ) -> device:
        if device is not None:
            if type is not None or index is not None:
                raise TypeError("device() takes a device, or else a type and an index")
            type = device
        if isinstance(type, cls) and index is None:
            return type
        if isinstance(type, int):
            raise RuntimeError(f"device({type}) names an accelerator, and Rushlight has none")
        if not isinstance(type, str):
            raise TypeError(f"device() expects a string such as 'cpu', not {type!r}")
        name, colon, number = type.partition(":")
        if not name.isidentifier() or (
            colon and (index is not None or not _is_plain_number(number))
        ):
            raise RuntimeError(
                f"Invalid device string: {type!r}; expected one such as 'cpu' or 'cpu:0'"
            )
        if name not in _DEVICE_CODES:
            # Libraries read the known types from between these words.
            raise RuntimeError(
                f"Expected one of {', '.join(_DEVICE_CODES)} device type, but got {type!r}"
            )
        if isinstance(index, bool):
            raise TypeError("device() takes an int as its index, not a bool")
        index = None if index is None else operator.index(index)
        if index is not None and index < 0:
            raise RuntimeError(f"Device index must not be negative, but got {index}")
        self = super().__new__(cls, _DEVICE, _DEVICE_CODES[name])
        self._type, self._index = name, int(number) if colon else index
        return self

    @property
    def type(self) -> str:
        """The kind of device, such as "cpu"."""
        return self._type

    @property
    def index(self) -> int | None:
        """Which one of its kind, if that was given."""
        return self._index

    def __str__(self) -> str:
        return self._type if self._index is None else f"{self._type}:{self._index}"

    def __repr__(self) -> str:
        return (
            f"device(type={self._type!r}{'' if self._index is None else f', index={self._index}'})"
        )

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, device):
            return NotImplemented
        return self._type == other._type and self._index == other._index

    def __hash__(self) -> int:
        return hash((self._type, self._index))

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return device, (self._type,) if self._index is None else (self._type, self._index)

    def __enter__(self) -> device:
        _C._enter_options(device=self)
        return self

    def __exit__(self, *exception: object) -> None:
        _C._leave_options()


def refuse(constant: device | layout) -> None:
    """Called by the core when a constant that Rushlight lacks is passed to an operation."""
    if isinstance(constant, layout):
        if constant._name in ("sparse_coo", "sparse_csr", "sparse_csc"):
            # The arguments now fit no signature, and so the call comes to `call_in_older_form`.
            return
        raise NotImplementedError(f"Rushlight has no tensors of the layout {constant}")
    # PyTorch's CPU build raises AssertionError for CUDA, and programs probe for that.
    kind = AssertionError if constant.type == "cuda" else RuntimeError
    raise kind(f"Rushlight runs on the CPU only, and cannot use the device '{constant}'")


def _make_named(cls: type[_C._Constant], kind: int, code: int, name: str, **facts: object) -> Any:
    made = _C._Constant.__new__(cls, kind, code)
    object.__setattr__(made, "_name", name)
    for attribute, value in facts.items():
        object.__setattr__(made, attribute, value)
    return made


def _make_dtype(code: int, name: str, itemsize: int) -> dtype:
    return _make_named(
        dtype,
        _DTYPE,
        code,
        name,
        itemsize=itemsize,
        is_floating_point="float" in name,
        is_complex="complex" in name,
        is_signed=not name.startswith(("uint", "bool", "float8_e8m0")),
    )


_ITEM_SIZES = {
    "bool": 1, "uint8": 1, "int8": 1, "int16": 2, "int32": 4, "int64": 8, "float16": 2,
    "bfloat16": 2, "float32": 4, "float64": 8, "complex64": 8, "complex128": 16, "uint16": 2,
    "uint32": 4, "uint64": 8, "complex32": 4, "float8_e4m3fn": 1, "float8_e4m3fnuz": 1,
    "float8_e5m2": 1, "float8_e5m2fnuz": 1, "float8_e8m0fnu": 1, "float4_e2m1fn_x2": 1,
}  # fmt: skip
_SYNONYMS = {
    "short": "int16", "int": "int32", "long": "int64", "half": "float16", "float": "float32",
    "double": "float64", "chalf": "complex32", "cfloat": "complex64", "cdouble": "complex128",
}  # fmt: skip
_FORMATS = ["contiguous_format", "preserve_format", "channels_last", "channels_last_3d"]
_SPARSE = [
    "sparse_coo",
    "sparse_csr",
    "sparse_csc",
    "sparse_bsr",
    "sparse_bsc",
    "jagged",
    "_mkldnn",
]

DTYPES: dict[str, dtype] = {
    name: _make_dtype(code, name, size) for code, (name, size) in enumerate(_ITEM_SIZES.items())
}
# As in `FloatStorage`, for the dtypes that are older than `dtype` objects.
LEGACY_NAMES: dict[dtype, str] = {
    DTYPES[name]: legacy for name, legacy in {
        "bool": "Bool", "uint8": "Byte", "int8": "Char", "int16": "Short", "int32": "Int",
        "int64": "Long", "float16": "Half", "bfloat16": "BFloat16", "float32": "Float",
        "float64": "Double", "complex64": "ComplexFloat", "complex128": "ComplexDouble",
    }.items()
}  # fmt: skip
CPU, META = device("cpu"), device("meta")

# Everything that the package exports by name.
NAMED: dict[str, Any] = {
    **DTYPES,
    **{synonym: DTYPES[name] for synonym, name in _SYNONYMS.items()},
    **{
        name: _make_named(memory_format, _MEMORY_FORMAT, code, name)
        for code, name in enumerate(_FORMATS)
    },
    **{name: _make_named(layout, _LAYOUT, _UNSUPPORTED, name) for name in _SPARSE},
    "strided": _make_named(layout, _LAYOUT, 0, "strided"),
}

"""Questions about objects, dtypes and the order of dimensions."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from ..storage import _StorageBase
from . import constants
from .constants import DTYPES, NAMED, memory_format
from .define import composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

    from typing_extensions import TypeIs

_CHANNELS_LAST = {NAMED["channels_last"], NAMED["channels_last_3d"]}
# Bits of fraction, the exponent of the least normal number, the largest number, decimal digits.
_FLOAT_FORMATS = {
    "float16": (10, -14, 65504.0, 3),
    "bfloat16": (7, -126, (2 - 2**-7) * 2.0**127, 2),
    "float32": (23, -126, (2 - 2**-23) * 2.0**127, 6),
    "float64": (52, -1022, (2 - 2**-52) * 2.0**1023, 15),
    "float8_e4m3fn": (3, -6, 448.0, 0),
    "float8_e4m3fnuz": (3, -7, 240.0, 0),
    "float8_e5m2": (2, -14, 57344.0, 0),
    # PyTorch reports this format's eps as if it had a third bit of fraction.
    "float8_e5m2fnuz": (3, -15, 57344.0, 0),
    "float8_e8m0fnu": (0, -127, 2.0**127, 0),
}


def is_tensor(obj: object, /) -> TypeIs[Tensor]:
    """Whether `obj` is a Tensor or an instance of a subclass."""
    return isinstance(obj, Tensor)


def is_storage(obj: object, /) -> bool:
    """Whether `obj` is a typed or untyped storage."""
    return isinstance(obj, _StorageBase)


class _Limits:
    """Read-only facts about a dtype. There is one instance for each, since loops ask for them."""

    bits: int
    dtype: str

    @classmethod
    def _describing(cls, dtype: constants.dtype, **facts: float) -> Self:
        limits = object.__new__(cls)
        vars(limits).update(facts, dtype=dtype._name, bits=8 * dtype.itemsize)
        return limits

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"attribute {name!r} of {type(self).__name__} is not writable")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"attribute {name!r} of {type(self).__name__} is not writable")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (DTYPES[self.dtype],)

    def __repr__(self) -> str:
        facts = [f"{k}={v:g}" for k, v in vars(self).items() if k not in ("dtype", "bits")]
        return f"{type(self).__name__}({', '.join(facts)}, dtype={self.dtype})"


class finfo(_Limits):
    """The range and precision of a floating or complex dtype; by default, of the default dtype."""

    resolution: float
    min: float
    max: float
    eps: float
    smallest_normal: float
    tiny: float

    def __new__(cls, type: constants.dtype | type[complex] | None = None) -> finfo:
        try:
            return _FLOAT_LIMITS[_C.get_default_dtype() if type is None else type]
        except KeyError:
            raise TypeError(f"finfo() requires a floating point dtype, not {type!r}") from None


class iinfo(_Limits):
    """The range of an integer dtype."""

    min: int
    max: int

    def __new__(cls, type: constants.dtype | type[int]) -> iinfo:
        try:
            return _INTEGER_LIMITS[type]
        except KeyError:
            raise TypeError(f"iinfo() requires an integer dtype, not {type!r}") from None


def _float_limits(dtype: constants.dtype) -> finfo:
    fraction, exponent, largest, digits = _FLOAT_FORMATS[dtype._name]
    tiny = 2.0**exponent
    return finfo._describing(
        dtype,
        resolution=10.0**-digits,
        min=-largest if dtype.is_signed else tiny,
        max=largest,
        eps=2.0**-fraction,
        smallest_normal=tiny,
        tiny=tiny,
    )


def _integer_limits(dtype: constants.dtype) -> iinfo:
    count = 256**dtype.itemsize
    least = -count // 2 if dtype.is_signed else 0
    return iinfo._describing(dtype, min=least, max=least + count - 1)


_FLOAT_LIMITS: dict[object, finfo] = {
    DTYPES[name]: _float_limits(DTYPES[name]) for name in _FLOAT_FORMATS
}
_FLOAT_LIMITS |= {d: _FLOAT_LIMITS[d.to_real()] for d in DTYPES.values() if d.is_complex}
_FLOAT_LIMITS |= dict.fromkeys([float, complex], _FLOAT_LIMITS[DTYPES["float64"]])
_INTEGER_LIMITS: dict[object, iinfo] = {
    dtype: _integer_limits(dtype) for name, dtype in DTYPES.items() if "int" in name
}
_INTEGER_LIMITS[int] = _INTEGER_LIMITS[DTYPES["int64"]]


@composite()
def is_signed(input: Tensor) -> bool:
    """Whether the dtype has negative values."""
    return input.dtype.is_signed


@composite()
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes are equal."""
    return input.shape == other.shape


@composite(function=False)
def const_data_ptr(input: Tensor) -> int:
    """`data_ptr`, for reading."""
    return input.data_ptr()


def _order_in_format(input: Tensor, formats: bool | list[memory_format]) -> tuple[int, ...] | None:
    """The order of the one format that `input` is in. With none, raises if there is a choice."""
    if formats is True:
        formats = []
    if not isinstance(formats, list) or not all(isinstance(f, memory_format) for f in formats):
        raise TypeError(
            f"dim_order: ambiguity_check takes a bool or a list of formats, not {formats!r}"
        )
    fitting = {each for each in formats if input.is_contiguous(memory_format=each)}
    if len(fitting) == 1:
        dims = range(input.dim())
        return (0, *dims[2:], 1) if fitting <= _CHANNELS_LAST else tuple(dims)
    strides = input.stride()
    if 1 in input.shape or 0 in strides or len(set(strides)) < len(strides):
        raise RuntimeError(
            f"dim_order: a tensor of shape {list(input.shape)} and strides {list(strides)} does "
            "not have unique dim order"
        )
    return None


@composite(function=False)
def dim_order(
    input: Tensor, *, ambiguity_check: bool | list[memory_format] = False
) -> tuple[int, ...]:
    """The dimensions from the outermost in memory to the innermost.

    Dimensions of one element fit anywhere, and may be placed otherwise than in PyTorch. With
    `ambiguity_check` it raises if there is a choice, unless a list of formats settles that.
    """
    if ambiguity_check is not False and (order := _order_in_format(input, ambiguity_check)):
        return order
    strides, sizes = input.stride(), input.shape
    # Where dimensions of one element leave a choice, only exactly channels-last strides are so.
    is_channels_last = input.dim() in (4, 5) and strides[1] == 1 and strides[-1] == sizes[1]
    if input.is_contiguous() and not (is_channels_last and input.shape[2:].numel() > 1):
        return tuple(range(input.dim()))
    # A broadcast dimension has no place in memory, and keeps its own in the order.
    placed = [dim for dim in range(input.dim()) if strides[dim] != 0]
    ordered = iter(sorted(placed, key=lambda dim: (-strides[dim], -sizes[dim])))
    return tuple(next(ordered) if dim in placed else dim for dim in range(input.dim()))

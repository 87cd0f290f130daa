"""Copies, casts and fills."""

from __future__ import annotations

from functools import partial

from .._declare import (
    Device,
    DType,
    Kind,
    MemoryFormat,
    Operand,
    Tensor,
    native,
)

copying = partial(native, checks_devices=True, lazy_bits=True, kind=Kind.Leading)
copying_method = partial(copying, function=False)
PRESERVE = MemoryFormat.Preserve


@copying(linear=("input",))
def clone(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """A copy with memory of its own, which gradients flow back through."""


@copying_method(linear=("input",))
def contiguous(input: Tensor, *, memory_format: MemoryFormat = MemoryFormat.Contiguous) -> Tensor:
    """The tensor itself if it is laid out in that format, else a copy that is."""


@copying_method(name="to", linear=("input",))
def to_dtype(
    input: Tensor,
    dtype: DType,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: MemoryFormat = PRESERVE,
) -> Tensor:
    """The tensor with another dtype, device or layout; itself if nothing changes and not `copy`."""


@copying_method(name="to", linear=("input",))
def to_device(
    input: Tensor,
    device: Device | None = None,
    dtype: DType | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: MemoryFormat = PRESERVE,
) -> Tensor: ...


@copying_method(name="to", unmapped=("other",), linear=("input",))
def to_other(
    input: Tensor,
    other: Tensor,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: MemoryFormat = PRESERVE,
) -> Tensor: ...


@copying_method(unmapped=("other",), linear=("input",))
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """The tensor with the dtype and device of `other`."""


@copying_method(linear=("input",))
def cpu(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor itself, which is on the CPU unless it is a meta tensor."""


@copying_method(linear=("input", "other"))
def copy_(input: Tensor, other: Operand, non_blocking: bool = False) -> Tensor:
    """Overwrite the elements with those of `other`, broadcast and cast."""


@copying(unmapped=("value",), linear=("input", "value"))
def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`, a number or a tensor without dimensions."""


@copying(linear=("input",))
def zero_(input: Tensor) -> Tensor:
    """Set every element to zero."""


@copying_method(name="bool", cpp_name="to_bool", linear=("input",))
def to_bool(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as bool."""


@copying_method(name="byte", cpp_name="to_byte", linear=("input",))
def to_byte(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as uint8."""


@copying_method(name="char", cpp_name="to_char", linear=("input",))
def to_char(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as int8."""


@copying_method(name="short", cpp_name="to_short", linear=("input",))
def to_short(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as int16."""


@copying_method(name="int", cpp_name="to_int", linear=("input",))
def to_int(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as int32."""


@copying_method(name="long", cpp_name="to_long", linear=("input",))
def to_long(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as int64."""


@copying_method(name="half", cpp_name="to_half", linear=("input",))
def to_half(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as float16."""


@copying_method(name="bfloat16", cpp_name="to_bfloat16", linear=("input",))
def to_bfloat16(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as bfloat16."""


@copying_method(name="float", cpp_name="to_float", linear=("input",))
def to_float(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as float32."""


@copying_method(name="double", cpp_name="to_double", linear=("input",))
def to_double(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as float64."""


@copying_method(name="cfloat", cpp_name="to_cfloat", linear=("input",))
def to_cfloat(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as complex64."""


@copying_method(name="cdouble", cpp_name="to_cdouble", linear=("input",))
def to_cdouble(input: Tensor, *, memory_format: MemoryFormat = PRESERVE) -> Tensor:
    """The tensor as complex128."""

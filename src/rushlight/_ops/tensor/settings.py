"""Defaults, threads and the rules of promotion."""

from __future__ import annotations

from functools import partial

from .._declare import (
    Device,
    DType,
    Kind,
    Operand,
    native,
)

setting = partial(native, method=False, lazy_bits=True, kind=Kind.Control)


@setting(
    name="get_default_dtype", cpp_name="default_floating_dtype", expression="get_default_dtype()"
)
def default_floating_dtype() -> DType:
    """The dtype that Python floats get, in every thread."""


@setting()
def set_default_dtype(d: DType) -> None:
    """Choose the floating dtype that Python floats and factories get, in every thread."""


@setting(name="_set_default_device", cpp_name="set_default_device", public=False)
def set_default_device(device: Device | None) -> None:
    """Choose the device that factories use in this thread."""


@setting(
    name="promote_types",
    cpp_name="promoted_type",
    expression="promote_types(type1, type2)",
    kind=Kind.Query,
)
def promoted_type(type1: DType, type2: DType) -> DType:
    """The dtype that tensors of these two dtypes promote to."""


@setting(name="result_type", cpp_name="type_of_result", kind=Kind.Query)
def type_of_result(tensor: Operand, other: Operand) -> DType:
    """The dtype of an arithmetic operation on these tensors or numbers."""


@setting(name="can_cast", cpp_name="is_castable", expression="can_cast(from_, to)", kind=Kind.Query)
def is_castable(from_: DType, to: DType) -> bool:
    """Whether a result of the first dtype may be written to a tensor of the second."""


@setting(name="get_num_threads", cpp_name="thread_count")
def thread_count() -> int:
    """How many threads a large operation may use."""


@setting(name="set_num_threads", cpp_name="set_thread_count")
def set_thread_count(count: int) -> None:
    """Choose how many threads a large operation may use."""


@setting(name="_instruction_set", cpp_name="instruction_set", public=False)
def instruction_set() -> object:
    """The name of the instruction set whose kernels are in use."""


@setting(name="_compiler", cpp_name="compiler_name", public=False)
def compiler_name() -> object:
    """The compiler that built the core, and its version."""

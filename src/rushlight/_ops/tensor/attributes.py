"""What a tensor can say about itself. The plain attributes are in tensor_properties.cpp."""

from __future__ import annotations

from functools import partial

from .._declare import (
    DType,
    Ints,
    Kind,
    MemoryFormat,
    Tensor,
    native,
)

query = partial(native, lazy_bits=True, kind=Kind.Query)
query_method = partial(query, function=False)


@query_method(name="size", cpp_name="size_of")
def size_of(input: Tensor, dim: int | None = None) -> object:
    """The shape, or the size of one dimension."""


@query_method(name="stride", cpp_name="stride_of")
def stride_of(input: Tensor, dim: int | None = None) -> object:
    """The step in elements along each dimension, or along one."""


@query_method(name="data_ptr", cpp_name="data_address", kind=Kind.Memory)
def data_address(input: Tensor) -> int:
    """The address of the first element, or 0 if there is none."""


@query_method(
    name="is_contiguous",
    cpp_name="is_contiguous_in",
    expression="input.is_contiguous(memory_format)",
)
def is_contiguous_in(
    input: Tensor, *, memory_format: MemoryFormat = MemoryFormat.Contiguous
) -> bool:
    """Whether the elements lie in that order in memory, with no gaps."""


@query(name="_alias_of_class", cpp_name="alias_of_class", public=False, kind=Kind.Control)
def alias_of_class(cls: object, data: Tensor) -> Tensor:
    """An instance of the subclass `cls` over the memory of `data`, with no history."""


@query_method(expression="input.dim()", aliases=("ndimension",))
def dim(input: Tensor) -> int:
    """The number of dimensions."""


@query(expression="input.numel()", aliases=("nelement",))
def numel(input: Tensor) -> int:
    """The number of elements."""


@query_method(expression="input.storage_offset()")
def storage_offset(input: Tensor) -> int:
    """Where the first element is in the storage, in elements."""


@query_method(expression="input.element_size()")
def element_size(input: Tensor) -> int:
    """The bytes in one element."""


@query(expression="input.is_floating_point()")
def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a real floating-point type."""


@query(expression="input.is_complex()")
def is_complex(input: Tensor) -> bool:
    """Whether the dtype is complex."""


@query(expression="input.has(TensorImpl::kConjugate)")
def is_conj(input: Tensor) -> bool:
    """Whether this is a conjugate view."""


@query(expression="input.has(TensorImpl::kNegative)")
def is_neg(input: Tensor) -> bool:
    """Whether this is a negated view."""


@query(expression="input.is_inference()")
def is_inference(input: Tensor) -> bool:
    """Whether the tensor was made in inference mode."""


@query(name="_make_wrapper", cpp_name="make_wrapper", public=False, method=False, kind=Kind.Control)
def make_wrapper(
    cls: object,
    size: Ints,
    stride: Ints,
    storage_offset: int,
    dtype: DType,
    payload: object,
    is_meta: bool,
) -> Tensor:
    """A tensor of `cls` with this geometry and no data. Its `_payload` is for a handler."""

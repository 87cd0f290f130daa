"""Turns tensors, arrays and numbers into what summaries hold."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryMetadata
from tensorboard.compat.proto.tensor_pb2 import TensorProto

import rushlight

Array = NDArray[Any]

# Each dtype's name in tensor.proto, and the field for its elements.
_ENCODINGS = {
    "bool": ("DT_BOOL", "bool_val"),
    "uint8": ("DT_UINT8", "int_val"),
    "uint16": ("DT_UINT16", "int_val"),
    "uint32": ("DT_UINT32", "uint32_val"),
    "uint64": ("DT_UINT64", "uint64_val"),
    "int8": ("DT_INT8", "int_val"),
    "int16": ("DT_INT16", "int_val"),
    "int32": ("DT_INT32", "int_val"),
    "int64": ("DT_INT64", "int64_val"),
    "float16": ("DT_HALF", "half_val"),
    "float32": ("DT_FLOAT", "float_val"),
    "float64": ("DT_DOUBLE", "double_val"),
    "complex64": ("DT_COMPLEX64", "scomplex_val"),
    "complex128": ("DT_COMPLEX128", "dcomplex_val"),
}


def as_array(value: Any) -> Array:
    """bfloat16, which NumPy lacks, is widened to float32."""
    if not isinstance(value, rushlight.Tensor):
        return np.asarray(value)
    return (value.float() if value.dtype is rushlight.bfloat16 else value).numpy(force=True)


def as_real_array(value: Any, what: str) -> Array:
    array = as_array(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} must hold real numbers, not {array.dtype}")
    return array


def as_number(value: Any, what: str) -> float:
    if isinstance(value, float | int | str):
        return float(value)
    array = as_array(value)
    if array.size != 1:
        raise AssertionError(f"{what} must be one number, but has the shape {array.shape}")
    return float(array.item())


def encode_array(array: Array) -> TensorProto:
    if array.dtype.name not in _ENCODINGS:
        raise ValueError(f"a summary cannot hold the dtype {array.dtype}")
    dtype, field = _ENCODINGS[array.dtype.name]
    elements = array.astype(array.dtype.name).ravel()
    # A half is stored as its bits, and a complex number as its two parts.
    elements = elements.view(np.uint16 if field == "half_val" else elements.real.dtype)
    shape = {"dim": [{"size": size} for size in array.shape]}
    return TensorProto(dtype=dtype, tensor_shape=shape, **{field: elements.tolist()})


def for_plugin(name: str, content: bytes = b"") -> SummaryMetadata:
    return SummaryMetadata(plugin_data={"plugin_name": name, "content": content})


def summary_of(tag: str, **fields: Any) -> Summary:
    """A summary of one value, which has these fields."""
    if not isinstance(tag, str):
        raise TypeError(f"a tag must be a str, not {type(tag).__name__}")
    return Summary(value=[Summary.Value(tag=tag, **fields)])

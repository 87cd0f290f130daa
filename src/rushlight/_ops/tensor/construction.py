"""Tensors from Python data and NumPy arrays, and arrays from tensors."""

from __future__ import annotations

from functools import partial

from .._declare import (
    Data,
    Device,
    DType,
    Kind,
    Options,
    Tensor,
    native,
)

constructor = partial(native, method=False, lazy_bits=True)
constructor_method = partial(constructor, function=False, method=True)


@constructor(name="tensor", cpp_name="tensor_from", kind=Kind.Factory)
def tensor_from(data: Data, **options: Options) -> Tensor:
    """A copy of a number, an array, a tensor, or sequences nested at most 64 deep."""


@constructor(kind=Kind.Factory)
def as_tensor(data: Data, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """`data` as a tensor, sharing its memory and history where that is possible."""


@constructor_method(kind=Kind.Factory)
def new_tensor(input: Tensor, data: Data, **options: Options) -> Tensor:
    """`tensor`, with this tensor's dtype and device."""


@constructor(kind=Kind.Memory)
def from_numpy(ndarray: object) -> Tensor:
    """A tensor over the memory of an array. It is read-only if the array is."""


@constructor_method(name="numpy", cpp_name="to_numpy", kind=Kind.ReadsData, checks_devices=True)
def to_numpy(input: Tensor, *, force: bool = False) -> object:
    """An array over this tensor's memory. `force` detaches it and resolves a conjugate view."""

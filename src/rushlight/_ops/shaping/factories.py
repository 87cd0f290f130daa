"""Tensors of a given shape, with one value or none."""

from __future__ import annotations

from functools import partial

from .._declare import (
    Ints,
    Kind,
    Options,
    Scalar,
    Shape,
    Tensor,
    native,
)

factory = partial(native, method=False, lazy_bits=True, kind=Kind.Factory)
factory_method = partial(factory, function=False, method=True)


@factory(cpp_name="unset")
def empty(size: Shape, **options: Options) -> Tensor:
    """A tensor whose elements are not set, but see `utils.deterministic`."""


@factory(name="empty", cpp_name="empty_out", lazy_bits=False)
def empty_out(size: Shape, *, out: Tensor | None, **options: Options) -> Tensor: ...


@factory(
    name="_fill_unset_memory", cpp_name="fill_unset_memory_if", public=False, kind=Kind.Control
)
def fill_unset_memory_if(switches: object | None) -> None:
    """Have `empty` and its kin follow `switches.fill_uninitialized_memory`, or with None not."""


@factory()
def empty_strided(size: Ints, stride: Ints, **options: Options) -> Tensor:
    """A tensor with these strides, whose elements are not set."""


@factory(out="sets_dtype")
def zeros(size: Shape, **options: Options) -> Tensor:
    """A tensor of zeros."""


@factory(out="sets_dtype")
def ones(size: Shape, **options: Options) -> Tensor:
    """A tensor of ones."""


@factory(out="sets_dtype")
def full(size: Ints, fill_value: Scalar, **options: Options) -> Tensor:
    """A tensor of one value, whose kind decides the dtype unless that is given."""


@factory()
def empty_like(input: Tensor, **options: Options) -> Tensor:
    """`empty`, with the shape, layout, dtype and device of `input`."""


@factory()
def zeros_like(input: Tensor, **options: Options) -> Tensor:
    """`zeros`, with the shape, layout, dtype and device of `input`."""


@factory()
def ones_like(input: Tensor, **options: Options) -> Tensor:
    """`ones`, with the shape, layout, dtype and device of `input`."""


@factory()
def full_like(input: Tensor, fill_value: Scalar, **options: Options) -> Tensor:
    """`full`, with the shape, layout, dtype and device of `input`."""


@factory_method()
def new_empty(input: Tensor, size: Shape, **options: Options) -> Tensor:
    """`empty`, with this tensor's dtype and device."""


@factory_method()
def new_empty_strided(input: Tensor, size: Ints, stride: Ints, **options: Options) -> Tensor:
    """`empty_strided`, with this tensor's dtype and device."""


@factory_method()
def new_zeros(input: Tensor, size: Shape, **options: Options) -> Tensor:
    """`zeros`, with this tensor's dtype and device."""


@factory_method()
def new_ones(input: Tensor, size: Shape, **options: Options) -> Tensor:
    """`ones`, with this tensor's dtype and device."""


@factory_method()
def new_full(input: Tensor, size: Ints, fill_value: Scalar, **options: Options) -> Tensor:
    """`full`, with this tensor's dtype and device."""

"""Tensors of a given shape, with one value or none."""

from __future__ import annotations

from functools import partial

from ._declare import Ints, Meta, Options, Scalar, Shape, Tensor, native

factory = partial(native, method=False, meta=Meta.HANDLED, lazy_bits=True)
factory_method = partial(factory, function=False, method=True)


@factory(out=True)
def empty(size: Shape, **options: Options) -> Tensor:
    """A tensor whose elements are not set."""


@factory()
def empty_strided(size: Ints, stride: Ints, **options: Options) -> Tensor:
    """A tensor with these strides, whose elements are not set."""


@factory(out=True)
def zeros(size: Shape, **options: Options) -> Tensor:
    """A tensor of zeros."""


@factory(out=True)
def ones(size: Shape, **options: Options) -> Tensor:
    """A tensor of ones."""


@factory(out=True)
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

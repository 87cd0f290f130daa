"""Tensors as Python numbers and lists."""

from __future__ import annotations

from .._declare import Meta, Scalar, Tensor, native


@native(function=False, meta=Meta.REFUSED, lazy_bits=True)
def item(input: Tensor) -> Scalar:
    """The only element, as a Python number."""


@native(meta=Meta.REFUSED, lazy_bits=True)
def is_nonzero(input: Tensor) -> bool:
    """Whether the only element is other than zero."""


@native(function=False, meta=Meta.REFUSED)
def tolist(input: Tensor) -> object:
    """The elements as nested lists of Python numbers."""

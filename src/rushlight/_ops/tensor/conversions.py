"""Tensors as Python numbers and lists."""

from __future__ import annotations

from functools import partial

from .._declare import Kind, Scalar, Tensor, native


@native(function=False, lazy_bits=True, kind=Kind.ReadsData, checks_devices=True)
def item(input: Tensor) -> Scalar:
    """The only element, as a Python number."""


@native(lazy_bits=True, kind=Kind.ReadsData, checks_devices=True)
def is_nonzero(input: Tensor) -> bool:
    """Whether the only element is other than zero."""


@native(function=False, kind=Kind.ReadsData)
def tolist(input: Tensor) -> object:
    """The elements as nested lists of Python numbers."""


# What the slots of these names call for a tensor that is not ordinary.
slot = partial(
    native, checks_devices=True, kind=Kind.ReadsData, public=False, method=False, lazy_bits=True
)


@slot(name="__float__", cpp_name="as_float")
def as_float(input: Tensor) -> float:
    """The only element, as a float."""


@slot(name="__int__", cpp_name="as_int")
def as_int(input: Tensor) -> object:
    """The only element, as an int."""


@slot(name="__index__", cpp_name="as_index")
def as_index(input: Tensor) -> object:
    """The only element of an integer tensor."""


@slot(name="__bool__", cpp_name="as_bool", expression="is_nonzero(input)")
def as_bool(input: Tensor) -> bool:
    """Whether the only element is not zero."""

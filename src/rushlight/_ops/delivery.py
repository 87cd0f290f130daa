"""What the `out=` and in-place forms of operations written in Python end with."""

from __future__ import annotations

from functools import partial

from ._declare import Meta, Tensor, native

delivering = partial(native, public=False, method=False, meta=Meta.HANDLED, lazy_bits=True)


@delivering(name="_deliver", cpp_name="deliver_to_out")
def deliver_to_out(result: Tensor, out: Tensor, operation: str) -> Tensor:
    """Resize `out` if need be, and copy `result` to it."""


@delivering(name="_deliver_in_place", cpp_name="deliver_to_input")
def deliver_to_input(result: Tensor, input: Tensor, operation: str) -> Tensor:
    """Copy `result` over `input`, which has its shape."""

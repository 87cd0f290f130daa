"""What operations written in Python end with: a derivative, `out=` or a write in place."""

from __future__ import annotations

from functools import partial

from .._declare import Ints, Kind, Nested, Options, Tensor, native

delivering = partial(
    native, checks_devices=True, public=False, method=False, lazy_bits=True, kind=Kind.Opaque
)


@delivering(name="_deliver", cpp_name="deliver_to_out", overridable=False)
def deliver_to_out(result: Nested, out: Nested, operation: str, rule: str = "casts") -> object:
    """Resize `out` if need be, and copy `result` to it. Both are tensors, or tuples of them."""


@delivering(name="_deliver_from_factory", cpp_name="deliver_from_factory", overridable=False)
def deliver_from_factory(
    result: Tensor, out: Tensor, operation: str, rule: str, **options: Options
) -> object:
    """`_deliver` for a factory that was called with these options."""


@delivering(name="_deliver_in_place", cpp_name="deliver_to_input", overridable=False)
def deliver_to_input(result: Tensor, input: Tensor, operation: str) -> Tensor:
    """Copy `result` over `input`, which has its shape."""


@delivering(name="_shares_elements", cpp_name="shares_elements", kind=Kind.Query, overridable=False)
def shares_elements(input: Tensor, other: Tensor) -> bool:
    """Whether some element is certain to be in both."""


@delivering(name="_with_formula", cpp_name="with_formula", kind=Kind.Graph, overridable=False)
def with_formula(
    node_name: str, inputs: list[Tensor], outputs: list[Tensor], saved: list[Tensor], options: Ints
) -> tuple[Tensor, ...]:
    """`outputs`, with the derivative that `_dispatch/formulas.py` has under `node_name`."""

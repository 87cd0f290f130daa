"""The shortcut by which distributions validate their arguments."""

from __future__ import annotations

from .._declare import Kind, Operand, Tensor, native


@native(
    name="_meets_constraint",
    cpp_name="meets_constraint",
    kind=Kind.ReadsData,
    public=False,
    method=False,
    lazy_bits=True,
)
def meets_constraint(value: Tensor, check: int, lower: Operand, upper: Operand) -> bool:
    """Whether it is sure to pass a `Check` of csrc/ops/random/constraints.h with these bounds."""

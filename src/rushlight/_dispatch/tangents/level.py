"""One level of forward mode, and the order in which its rules are tried."""

from __future__ import annotations

from ..._C import Tensor, _Primitive
from ..handlers import Rules, first_of, within
from ..primitives import primitive
from . import formulas, graph, writes
from .table import BOOK, Table, rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Rule = Callable[..., Any]

_WITHOUT_TANGENTS = ("Factory", "Random", "Memory", "Graph")


def _rule_for(op: _Primitive) -> Rule | None:
    own, decomposition = BOOK.get(op), getattr(op, "decomposition", None)
    last: Rule
    if op.functional:
        last = writes.write_result
    elif op.mutates and op.linear:
        last = writes.write_linearly
    elif op.mutates and op.kind == "Random":
        last = writes.overwrite
    elif decomposition:
        last = within(decomposition)
    elif op.kind in _WITHOUT_TANGENTS or not _may_return_floats(op):
        return own
    else:
        last = formulas.by_reverse_passes
    return first_of(writes.refuse_out if op.parameters[-1].role == "Out" else None, own, last)


def _may_return_floats(op: _Primitive) -> bool:
    return "Tensor" in getattr(op, "result", "Tensor") or op.kind == "Opaque"


_RULES = Rules(_rule_for)


class DualLevel(Table):
    """Enter it to carry tangents along. Call `end` once they have been read."""

    def __init__(self) -> None:
        self.rules = _RULES

    adapt_hook = graph.adapt_hook

    def end(self) -> None:
        self.forget()
        self.callbacks = None


@primitive("Graph", calls_back=True)
def make_dual(primal: Tensor, tangent: Tensor, level: DualLevel) -> Tensor:
    """A view of `primal` with this tangent at `level`, whose rule does the work."""
    raise RuntimeError("make_dual: this thread is not inside that level of forward mode")


@primitive("Graph")
def unpack_dual(input: Tensor, level: DualLevel) -> tuple[Tensor, Tensor | None]:
    """A view of `input` without its tangent at `level`, and that tangent."""
    return input[...], None


@rule("make_dual")
def _make_dual(level: Table, op: _Primitive, primal: Tensor, tangent: Tensor, wanted: Any) -> Any:
    if wanted is level:
        if level.tangent_of(primal) is not None:
            raise RuntimeError("make_dual: the tensor already has a tangent at this level")
        return level.dual(primal, graph.held_constant(level, tangent))
    dual, own = op(primal, tangent, wanted), level.tangent_of(primal)
    change = level.tangent_of(tangent)
    if change is not None:
        own = op(level.tangent_or_zeros(primal), change, wanted)
    return level.set_own(dual, own)


@rule("unpack_dual")
def _unpack_dual(level: Table, op: _Primitive, input: Tensor, wanted: Any) -> Any:
    own = level.tangent_of(input)
    if wanted is level:
        return level.dual(input, None), own
    parts = zip(op(input, wanted), (None, None) if own is None else op(own, wanted), strict=True)
    return tuple(None if part is None else level.dual(part, change) for part, change in parts)

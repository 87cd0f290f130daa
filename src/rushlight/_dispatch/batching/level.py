"""One level of `vmap`, and the order in which its rules are tried."""

from __future__ import annotations

from ..._C import Tensor, _Primitive
from ..handlers import Rules, first_of, within
from ..primitives import map_tensors
from . import composites, graph, indexing, kinds, layers, products, randomness, shapes  # noqa: F401
from .samples import BOOK, Samples

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Rule = Callable[..., Any]

_BY_KIND: dict[str, Rule] = {
    "Elementwise": kinds.promote_first,
    "Along": kinds.along_no_dimension,
    "Factory": kinds.make_like,
    "Random": randomness.draw,
    "ReadsData": kinds.read_data,
    "Memory": kinds.read_data,
    "Graph": graph.refuse,
}


def _check_target(level: Samples, op: _Primitive, target: Tensor, *rest: Any) -> Any:
    level.check_writable(op, target)
    return NotImplemented


def _call_registered(level: Samples, op: _Primitive, *args: Any) -> Any:
    # It is looked up on each call, since a custom operator may be given one at any time.
    own_rule = getattr(op, "vmap_rule", None)
    return graph.call_own_rule(level, own_rule, op.name, *args) if own_rule else NotImplemented


def _rule_for(op: _Primitive) -> Rule:
    if op.kind == "Random":
        return randomness.draw
    decomposition = getattr(op, "decomposition", None)
    return first_of(
        _call_registered if hasattr(op, "function") else None,
        _check_target if op.mutates else None,
        kinds.write_out if op.parameters[-1].role == "Out" else None,
        BOOK.get(op),
        kinds.write_in_place if op.functional else None,
        decomposition and within(decomposition),
        _BY_KIND.get(op.kind),
        kinds.loop,
    )


_RULES = Rules(_rule_for)


class BatchLevel(Samples):
    """Enter it to run a function once on samples that stand for `batch_size` each."""

    def __init__(self, batch_size: int, randomness: str = "error") -> None:
        self.rules, self.randomness = _RULES, randomness

    handle_composite = composites.handle_composite

    def adapt_hook(self, tensor: Tensor, hook: Rule) -> tuple[Tensor, Rule]:
        """What to register beneath the level, for a hook on a tensor's gradient."""
        if not self.holds(tensor):
            return tensor, hook

        def on_batch(gradient: Tensor | None) -> Any:
            return map_tensors(self.batch_of, self.within(hook, self.wrap(gradient)))

        return tensor._payload, on_batch


def call_over_batch(size: int, function: Rule, arguments: tuple[Any, ...]) -> Any:
    """Call `function` once, on samples of the tensors in `arguments`. It returns batches."""
    with BatchLevel(size) as level:
        result = function(*level.wrap(arguments))
    return map_tensors(level.batch_of, result)

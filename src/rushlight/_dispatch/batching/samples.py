"""What the rules of a level work with. A sample is a wrapper, and its batch is the payload."""

from __future__ import annotations

import weakref

from ... import _C
from ..._C import Tensor, _BatchLevel, _Primitive
from ..handlers import RuleBook
from ..passes import Tracking, age_of
from ..primitives import map_tensors, written_by

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

BOOK = RuleBook()
rule, rewrite = BOOK.rule, BOOK.rewrite


class NeedsOneSample(RuntimeError):
    """A call would read the elements of a sample."""

    def __init__(self, level: Samples, name: str) -> None:
        super().__init__(
            f"vmap: {name} needs the values of one sample, and there is a whole batch. For a "
            "branch use torch.where, for a selection use a mask of fixed shape, or do it outside"
        )
        self.level = level


class WritesToShared(RuntimeError):
    """A call would write a sample into a tensor that is not one."""

    def __init__(self, level: Samples, name: str, target: Tensor) -> None:
        super().__init__(
            f"vmap: {name} cannot write a sample into a tensor that is not batched. Use the "
            "operation that returns a new tensor, or make the destination from a sample, as with "
            "x.new_zeros(...)"
        )
        self.level, self.target = level, target


class Spreads:
    """Where tracked tensors that are not samples met samples, between two ages.

    Backward would sum their gradients over the batch. So each was expanded by a node of its own,
    where one pass can stop and a batched one can go on.
    """

    def __init__(self, since: int) -> None:
        self.since, self.until = since, float("inf")
        self.sources: list[Tensor] = []
        self.batches: list[Tensor] = []


class Samples(_BatchLevel):
    """Methods are called beneath the level."""

    randomness: str
    _spreads: Spreads | None = None
    _history: weakref.WeakKeyDictionary[Tracking, Spreads] | None = None

    def unwrap(self, value: Any) -> Any:
        """The batch of a sample. Anything else is left as it is."""
        return value._payload if self.holds(value) else value

    def padded(self, tensor: Tensor, ndim: int) -> Tensor:
        """A batch whose samples have at least `ndim` dimensions, and so broadcast as they would."""
        batch = self.batch_of(tensor)
        for _ in range(tensor.ndim, ndim):
            batch = batch.unsqueeze(1)
        return batch

    def example(self, value: Any) -> Any:
        """One real sample in place of a wrapper, to learn shapes and errors from."""
        if not self.holds(value):
            return value
        return value._payload[0] if self.batch_size else value._payload.new_zeros(value.shape)

    def holds_any(self, values: Iterable[Any]) -> bool:
        return any(map(self.holds, values))

    def check_writable(self, op: _Primitive, target: Tensor) -> None:
        if not self.holds(target):
            raise WritesToShared(self, op.name, target)

    def begin_tracking(self, tracking: Tracking, since: int) -> None:
        if self._history is None:
            self._history = weakref.WeakKeyDictionary()
        self._history[tracking] = self._spreads = Spreads(since)
        self.spreads_since = since
        tracking.levels.append(self)

    def end_tracking(self) -> None:
        assert self._spreads is not None
        self._spreads.until, self._spreads, self.spreads_since = _C._next_node_number(), None, 0

    def spreads_after(self, inputs: list[Any]) -> Spreads | None:
        """Those through which every sample depends on these inputs, if they were recorded."""
        for spreads in self._history.values() if self._history else ():
            if all(spreads.since <= age_of(x) < spreads.until for x in inputs):
                return spreads
        return None

    def _is_tracked(self, tensor: Tensor) -> bool:
        return 0 < self.spreads_since <= age_of(tensor) and not self.holds(tensor)

    def spread(self, tensor: Tensor) -> Tensor:
        """`batch_of`, for a tensor that the gate did not see beside a sample."""
        if self._spreads is None or not (self._is_tracked(tensor) and _C.is_grad_enabled()):
            return self.batch_of(tensor)
        # A copy, since a later write to the tensor would change the history of its views.
        self._spreads.sources.append(tensor.clone())
        self._spreads.batches.append(self.batch_of(self._spreads.sources[-1]))
        return self._spreads.batches[-1]

    def with_tracked_spread(self, values: Any) -> Any:
        return map_tensors(
            lambda x: self.wrap(self.spread(x)) if self._is_tracked(x) else x, values
        )

    def spread_and_call(self, op: _Primitive, *args: Any) -> Any:
        """The gate calls this for a tracked tensor beside a sample."""
        for target in written_by(op, args):
            self.check_writable(op, target)
        return self.within(op, *self.with_tracked_spread(args))


def place_of(dim: int, ndim: int) -> int:
    """A sample's dimension, counted from the front."""
    rank = max(ndim, 1)
    if not -rank <= dim < rank:
        raise IndexError(f"Dimension out of range: {dim} is not within [{-rank}, {rank - 1}]")
    return dim % rank

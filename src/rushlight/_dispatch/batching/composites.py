"""An operation written in Python that `vmap` cannot see through is run for each sample."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor, _Primitive
from ..primitives import map_tensors, primitive, tensors_in
from .samples import NeedsOneSample, Samples, WritesToShared, rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any


# These two are primitives so that the levels above the one that they name follow them.


@primitive("Graph", calls_back=True)
def take_sample(input: Tensor, level: Samples, index: int | None) -> Tensor:
    """One of the samples that `input` stands for. With no index, `input` as a sample."""
    raise RuntimeError("this level of vmap has ended")


@primitive("Graph", calls_back=True)
def join_samples(inputs: Sequence[Tensor], level: Samples) -> Tensor:
    """The sample that stands for each of `inputs`."""
    raise RuntimeError("this level of vmap has ended")


@rule("take_sample")
def _take(level: Samples, op: _Primitive, input: Tensor, wanted: Samples, index: Any) -> Any:
    if wanted is not level:
        return (
            level.wrap(op(input._payload, wanted, index))
            if level.holds(input)
            else op(input, wanted, index)
        )
    if index is None:
        return level.wrap(level.spread(input))
    # A copy, for what depends on a tensor's place in its storage.
    return (level.spread(input)[index] if level.batch_size else level.example(input)).clone()


@rule("join_samples")
def _join(level: Samples, op: _Primitive, inputs: Sequence[Tensor], wanted: Samples) -> Any:
    if wanted is level:
        return level.wrap(_C.stack(inputs)[: level.batch_size])
    if not level.holds_any(inputs):
        return op(inputs, wanted)
    return level.wrap(op([level.spread(each) for each in inputs], wanted))


def _for_each(level: Samples, run: Callable[..., Any], call: Any, refusal: Exception) -> Any:
    results = []
    for index in range(max(level.batch_size, 1)):

        def taken(tensor: Tensor, index: int = index) -> Tensor:
            return take_sample(tensor, level, index)

        # Different random draws make samples of the results.
        results.append(map_tensors(taken, run(*map_tensors(taken, call))))
    columns = list(zip(*map(tensors_in, results), strict=True))
    if not columns or any(len({part.shape for part in column}) > 1 for column in columns):
        raise refusal
    remaining = iter(columns)
    return map_tensors(lambda _: join_samples(next(remaining), level), results[0])


def handle_composite(level: Samples, composite: Any, run: Callable[..., Any], *call: Any) -> Any:
    try:
        return run(*call)
    except (NeedsOneSample, WritesToShared) as error:
        if error.level is not level or call[1].get("out") is not None:
            raise
        refusal = error
    if isinstance(refusal, WritesToShared):
        if any(_C._shares_storage(refusal.target, each) for each in tensors_in(call)):
            raise refusal
        # It wrote to a tensor of its own, which is a sample if it was made from one.
        try:
            return run(*map_tensors(lambda x: take_sample(x, level, None), call))
        except (NeedsOneSample, WritesToShared):
            pass
    if not composite.__name__.endswith("_"):
        return _for_each(level, run, call, refusal)
    target: Tensor = call[0][0]
    return target.copy_(
        _for_each(
            level, lambda args, kwargs: run((args[0].clone(), *args[1:]), kwargs), call, refusal
        )
    )

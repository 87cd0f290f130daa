"""Autograd under `vmap`. The graph is that of the batches, in which samples never mix."""

from __future__ import annotations

from typing import NamedTuple

from ... import _C
from ..._C import Tensor, _Primitive
from .. import passes
from ..functions import Context, as_tuple, backward_of, derive, not_defined, shaped_like
from ..primitives import map_tensors, tensors_in
from .samples import Samples, rewrite, rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

rewrite("backward_from")(passes.backward_from)
rewrite("gradients_of")(passes.gradients_of)
rewrite("get_data")(lambda input: input.detach())


class VmapInfo(NamedTuple):
    """What a rule of the user's own is told about the `vmap` that calls it."""

    batch_size: int
    randomness: str


@rule("reaches_leaf retain_grad")
def _ask_of_batch(level: Samples, op: _Primitive, input: Tensor, *rest: Any) -> Any:
    return op(input._payload, *rest)


@rule("release get_grad")
def _take_from_batch(level: Samples, op: _Primitive, input: Tensor, *rest: Any) -> Any:
    return level.wrap(op(input._payload, *rest))


@rule("view_of_class")
def _as_subclass(level: Samples, op: _Primitive, cls: type, data: Tensor) -> Any:
    return level.wrap(op(cls, data._payload))


@rule("detach_")
def _detach_in_place(level: Samples, op: _Primitive, input: Tensor) -> Any:
    return level.rewrap(input, input._payload.detach())


@rule("requires_grad_ set_requires_grad")
def _require_grad(level: Samples, op: _Primitive, input: Tensor, wanted: Any) -> Any:
    # The batch may be the caller's own tensor, which is not ours to change.
    if wanted != input.requires_grad:
        batch = input._payload.detach() if input.is_leaf else input._payload
        level.rewrap(input, batch.requires_grad_(wanted))
    return input if op.mutates else None


def refuse(level: Samples, op: _Primitive, *args: Any) -> Any:
    raise RuntimeError(f"vmap: {op.name} is not possible on a sample. Use torch.func.grad")


@rule("make_dual")
def _make_dual(level: Samples, op: _Primitive, primal: Tensor, tangent: Tensor, dual: Any) -> Any:
    if not level.holds_any((primal, tangent)):
        return op(primal, tangent, dual)
    return level.wrap(op(level.batch_of(primal), level.batch_of(tangent), dual))


@rule("unpack_dual")
def _unpack_dual(level: Samples, op: _Primitive, input: Tensor, dual: Any) -> Any:
    return level.wrap(op(input._payload, dual))


@rule("track")
def _track(level: Samples, op: _Primitive, inputs: Any, tracking: passes.Tracking) -> Any:
    are_samples = [level.holds(x) for x in inputs]
    if level.spreads_since:
        # The graph of a batched pass joins samples to other tensors without a node between.
        # An outer tracking could not follow that, so this one works on samples alone.
        tracking.has_spread |= not all(are_samples)
        return level.wrap(op([level.spread(x) for x in inputs], tracking))
    anchors = op([level.unwrap(x) for x in inputs], tracking)
    if not all(are_samples):
        level.begin_tracking(tracking, tracking.start)
    return tuple(
        [level.wrap(x) if held else x for x, held in zip(anchors, are_samples, strict=True)]
    )


class _Pass:
    """Passes of the engine in which all gradients are samples, and maybe batches as well."""

    def __init__(self, level: Samples, run: _Primitive, create: bool, batch: int) -> None:
        self.level, self.run, self.create, self.batch = level, run, create, batch

    def _swapped(self, gradient: Tensor) -> Tensor:
        """The engine has its own batch first, and a sample has it second."""
        return gradient if self.batch < 0 else gradient.transpose(0, 1)

    def through_samples(self, roots: Any, seeds: Any, batches: Any, retain: bool) -> list[Any]:
        """From samples to the batches of samples."""
        level = self.level
        found = self.run(
            [root._payload for root in roots],
            [self._swapped(level.spread(seed)) for seed in seeds],
            *(batches, retain, self.create, False, self.batch),
        )
        return [None if each is None else level.wrap(self._swapped(each)) for each in found]

    def through_others(self, roots: Any, seeds: Any, inputs: Any, retain: bool) -> list[Any]:
        """From and to tensors that are not samples."""
        level = self.level
        if not level.holds_any(seeds):
            return list(self.run(roots, seeds, inputs, retain, self.create, False, self.batch))
        sizes = (level.batch_size,) if self.batch < 0 else (level.batch_size, self.batch)
        joined = [level.spread(seed).flatten(0, len(sizes) - 1) for seed in seeds]
        found = self.run(roots, joined, inputs, retain, self.create, False, len(joined[0]))
        return [None if each is None else level.wrap(each.unflatten(0, sizes)) for each in found]

    def one_at_a_time(self, roots: Any, seeds: Any, inputs: Any) -> list[Any]:
        """From samples to tensors that were not tracked, whose gradients one pass would sum."""
        level, rows = self.level, []
        for index in range(level.batch_size):
            own = [level.batch_of(seed)[index] for seed in seeds]
            samples = [root._payload[index] for root in roots]
            rows.append(self.run(samples, own, inputs, True, self.create, False, self.batch))
        return [
            None if column[0] is None else level.wrap(_C.stack(column))
            for column in zip(*rows, strict=True)
        ]


@rule("run_engine")
def _run_engine(level: Samples, op: _Primitive, *args: Any) -> Any:
    outputs, given, inputs, retain, create, accumulate, batch = args
    roots = passes.as_list(outputs)
    if not level.holds_any(tensors_in((roots, given))):
        return op(outputs, given, map_tensors(level.unwrap, inputs), *args[3:])
    if accumulate:
        raise RuntimeError(
            "vmap: backward() would add up the gradients of all samples. Use torch.func.grad, "
            "or call backward() on what vmap returns"
        )
    wanted, seeds = passes.as_list(inputs), level.within(passes.seeds_for, roots, given)
    own = [x._payload for x in wanted if level.holds(x)]
    others = [x for x in wanted if not level.holds(x)]
    pairs = list(zip(roots, seeds, strict=True))
    starts = [pair for pair in pairs if not level.holds(pair[0])]
    samples = list(zip(*(pair for pair in pairs if level.holds(pair[0])), strict=True))
    run = _Pass(level, op, create, batch)
    of_own: list[Any] = [None] * len(own)
    of_others: list[Any] = [None] * len(others)
    if samples:
        sample_roots, sample_seeds = samples
        spreads = level.spreads_after(others) if others else None
        if others and spreads is None:
            with _C.enable_grad():
                of_others = run.one_at_a_time(sample_roots, sample_seeds, others) or of_others
        if stops := own + (spreads.batches if spreads else []):
            # A level above may go on through nodes that lie between its stops and ours.
            of_own = run.through_samples(sample_roots, sample_seeds, stops, retain or bool(spreads))
        if spreads:
            reached = zip(spreads.sources, of_own[len(own) :], strict=True)
            starts += [pair for pair in reached if pair[1] is not None]
    if starts and others:
        other_roots, other_seeds = zip(*starts, strict=True)
        more = run.through_others(other_roots, other_seeds, others, retain)
        of_others = [
            level.within(passes.total, *pair) for pair in zip(of_others, more, strict=True)
        ]
    found = {True: iter(of_own), False: iter(of_others)}
    return tuple([next(found[level.holds(x)]) for x in wanted])


def _wrap_where(level: Samples, values: Any, are_samples: list[bool]) -> Any:
    flags = iter(are_samples)
    return map_tensors(lambda x: level.wrap(x) if next(flags) else x, values)


def _map_outputs(change: Callable[[Tensor], Tensor], outputs: Any) -> Any:
    return shaped_like(outputs, map_tensors(change, list(as_tuple(outputs))))


def _with_generated_rule(level: Samples, function: Any, arguments: tuple[Any, ...]) -> Any:
    """The Function of batches that runs each method of `function` under the level."""
    held = [level.holds(x) for x in tensors_in(arguments)]
    top_level = [level.holds(x) for x in arguments]
    saved: dict[str, list[bool]] = {}

    def context(ctx: Any, *sources: str) -> Context:
        def passing(name: str) -> Callable[..., None]:
            def call(*tensors: Any) -> None:
                saved[name] = [level.holds(x) for x in tensors_in(tensors)]
                getattr(ctx, name)(*map(level.unwrap, tensors))

            return call

        names = "save_for_backward", "save_for_forward", "mark_dirty", "mark_non_differentiable"
        own: dict[str, Any] = {name: passing(name) for name in names}
        if flags := next((saved[name] for name in sources if name in saved), None):
            own["saved_tensors"] = _wrap_where(level, ctx.saved_tensors, flags)
        return Context(ctx, **own)

    def forward(*batches: Any) -> Any:
        result = level.within(function.forward, *_wrap_where(level, batches, held))
        return _map_outputs(level.batch_of, result)

    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        samples = _map_outputs(level.wrap, output)
        level.within(
            function.setup_context, context(ctx), _wrap_where(level, inputs, held), samples
        )

    def backward(ctx: Any, *grads: Any) -> Any:
        ctx = context(ctx, "save_for_backward")
        found = as_tuple(level.within(backward_of(function), ctx, *level.wrap(grads)))
        batches = map_tensors(level.batch_of, tuple(found))
        summed = [
            g if is_sample or not isinstance(g, Tensor) else g.sum(0)
            for g, is_sample in zip(batches, top_level, strict=False)
        ]
        return *summed, *batches[len(summed) :]

    def jvp(ctx: Any, *tangents: Any) -> Any:
        given = [level.wrap(t) if held else t for t, held in zip(tangents, top_level, strict=True)]
        ctx = context(ctx, "save_for_forward", "save_for_backward")
        return map_tensors(level.batch_of, tuple(as_tuple(level.within(function.jvp, ctx, *given))))

    methods = {"forward": forward, "setup_context": setup_context, "backward": backward}
    return derive(
        function, True, **methods, jvp=not_defined if function.jvp is not_defined else jvp
    )


def call_own_rule(level: Samples, own_rule: Callable[..., Any], name: str, *args: Any) -> Any:
    """A rule of the user's gets batches, and says where the batch is in each result."""

    def dims_of(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(dims_of, value))
        return 0 if level.holds(value) else None

    def wrapped(value: Any, dim: Any) -> Any:
        if isinstance(value, list | tuple):
            dims = dim if isinstance(dim, list | tuple) else [dim] * len(value)
            if len(dims) == len(value):
                items = list(map(wrapped, value, dims))
                return items if isinstance(value, list) else shaped_like(value, items)
        elif dim is None:
            return value
        elif isinstance(dim, int) and isinstance(value, Tensor):
            return level.wrap(value.movedim(dim, 0))
        raise RuntimeError(f"vmap: the rule of {name} gave out_dims that do not fit its output")

    info = VmapInfo(level.batch_size, level.randomness)
    result = own_rule(info, dims_of(args), *map_tensors(level.unwrap, args))
    if not isinstance(result, tuple) or len(result) != 2:
        raise RuntimeError(f"vmap: the rule of {name} must return (output, out_dims)")
    return wrapped(*result)


@rule("apply_bound")
def _apply(level: Samples, op: _Primitive, function: Any, arguments: Any, sets_up: bool) -> Any:
    name, has_own_rule = function.__name__, function.vmap is not not_defined
    may_draw = level.randomness == "different" and sets_up and function.generate_vmap_rule
    if not (may_draw or level.holds_any(tensors_in(arguments))):
        return op(function, arguments, sets_up)
    if has_own_rule and function.generate_vmap_rule:
        raise RuntimeError(f"vmap: {name} has both generate_vmap_rule=True and a vmap method")
    arguments = level.with_tracked_spread(arguments)
    if has_own_rule:
        return call_own_rule(level, function.vmap, name, *arguments)
    if not (sets_up and function.generate_vmap_rule):
        raise RuntimeError(
            f"vmap: {name} does not have vmap support. Give it a static setup_context, and "
            "either generate_vmap_rule = True or a static vmap method"
        )
    batches = map_tensors(level.unwrap, arguments)
    return _map_outputs(
        level.wrap, op(_with_generated_rule(level, function, arguments), batches, True)
    )

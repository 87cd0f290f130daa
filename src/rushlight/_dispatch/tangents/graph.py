"""Backward passes under forward mode, and custom Functions.

The tangent of a gradient is the gradient of the output's tangent, so it takes one more ordinary
pass. That holds only where backward is the true derivative. So a Function's `backward` and a hook
that changes its gradient are left out of that pass, and run on dual tensors instead.
"""

from __future__ import annotations

from ... import _C
from ..._C import Tensor, _Primitive
from ..._core import hooks
from .. import passes
from ..batching.level import call_over_batch
from ..functions import Context, as_tuple, backward_of, derive, not_defined, shaped_like
from .table import Table, is_inexact, rewrite, rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Pairs = list[tuple[Any, Any]]

rewrite("backward_from")(passes.backward_from)
rewrite("gradients_of")(passes.gradients_of)


@rule("track")
def _track(level: Table, op: _Primitive, inputs: Any, tracking: passes.Tracking) -> Any:
    return tuple(map(level.set_own, op(inputs, tracking), map(level.tangent_of, inputs)))


@rule("reaches_leaf")
def _reaches_leaf(level: Table, op: _Primitive, input: Tensor, since: int) -> bool:
    tangent = level.tangent_of(input)
    return op(input, since) or (tangent is not None and op(tangent, since))


@rule("release")
def _release(level: Table, op: _Primitive, input: Tensor, start: int) -> Tensor:
    primal, tangent = op(input, start), level.tangent_of(input)
    kept = None if tangent is None else op(tangent, start)
    return input if primal is input and kept is tangent else level.dual(primal, kept)


def held_constant(level: Table, tangent: Tensor | None) -> Tensor | None:
    """A tangent through whose history the passes for tangents do not go."""
    if tangent is None or not (tangent.requires_grad and _C.is_grad_enabled()):
        return tangent
    tangent = tangent.clone()

    def block(gradient: Tensor | None) -> Tensor | None:
        return (
            _C.zeros_like(gradient) if level.is_passing_tangents and gradient is not None else None
        )

    tangent.register_hook(block)
    return tangent


class _Pass:
    """One backward pass over dual tensors, as ordinary ones."""

    def __init__(self, level: Table, run: _Primitive, create: bool, batch: int) -> None:
        self.level, self.run, self.create, self.batch = level, run, create, batch
        self.starts: Pairs = []  # roots and seeds, for the gradients themselves
        self.changes: Pairs = []  # and for their tangents

    def gradients(self, pairs: Pairs, inputs: list[Any], retain: bool = True) -> list[Any]:
        if not (pairs and inputs):
            return [None] * len(inputs)
        roots, seeds = zip(*pairs, strict=True)
        return list(self.run(roots, seeds, inputs, retain, self.create, False, self.batch))

    def quietly(self, pairs: Pairs, inputs: list[Any], retain: bool = True) -> list[Any]:
        """A pass that the program did not ask for, and that its hooks must not see."""
        level = self.level
        previous = level.is_passing_tangents, level.is_repeating
        level.is_passing_tangents, level.is_repeating = pairs is self.changes, True
        hooks.this_thread.auxiliary_passes += 1
        try:
            return self.gradients(pairs, inputs, retain)
        finally:
            hooks.this_thread.auxiliary_passes -= 1
            level.is_passing_tangents, level.is_repeating = previous

    def add(self, root: Any, tangent: Tensor | None, seed: Any, change: Tensor | None) -> None:
        """`root` has this tangent, and gets a gradient `seed` whose tangent is `change`."""
        for each, weight in ((tangent, seed), (root, change)):
            if each is not None and weight is not None and getattr(each, "requires_grad", True):
                self.changes.append((each, weight))

    def call(self, function: Callable[..., Any], grads: list[Any], changes: list[Any]) -> Pairs:
        """Run a derivative of the user's on dual tensors, and take its results apart."""
        level = self.level
        duals = tuple(
            None if g is None else level.dual(g, t) for g, t in zip(grads, changes, strict=True)
        )
        with _C.set_grad_enabled(self.create):
            if self.batch < 0:
                results = level.within(function, *duals)
            else:
                results = level.within(call_over_batch, self.batch, function, duals)
        return [(each, level.tangent_of(each)) for each in as_tuple(results)]


class _Hook:
    """A hook on a gradient, as it is registered beneath the level."""

    def __init__(self, level: Table, tensor: Tensor, hook: Callable[..., Any]) -> None:
        self.level, self.hook, self.age = level, hook, passes.age_of(tensor)
        self.outputs: list[Tensor] = []
        self.tensor, self.version = tensor, tensor._version
        self.changes_gradient = self.is_off = False

    def __call__(self, gradient: Tensor | None) -> Any:
        if self.is_off or self.level.is_passing_tangents:
            return None
        if self.level.is_repeating and not self.changes_gradient:
            return None
        result = self.hook(gradient)
        self.changes_gradient |= result is not None
        return result

    def pass_tangents(self, run: _Pass, _: list[Any]) -> None:
        if not self.changes_gradient:
            return
        if self.tensor._version != self.version:
            raise NotImplementedError(
                "forward AD: a hook changes the gradient of a tensor that was written to later"
            )
        later = [
            each
            for each in self.level.callbacks or ()
            if isinstance(each, _Hook) and each.tensor is self.tensor
        ]
        later = later[later.index(self) :]
        for each in later:
            each.is_off = True
        try:
            (grad,) = run.quietly(run.starts, [self.tensor])
        finally:
            for each in later:
                each.is_off = False
        if grad is None:
            return
        (change,) = run.quietly(run.changes, [self.tensor])
        ((new, new_change),) = run.call(self.hook, [grad], [change])
        if new is not None:
            difference = passes.total(new_change, None if change is None else -change)
            run.add(self.tensor, self.level.tangent_of(self.tensor), new - grad, difference)


def adapt_hook(level: Table, tensor: Tensor, hook: Callable[..., Any]) -> tuple[Tensor, Any]:
    adapted = _Hook(level, tensor, hook)
    level.callbacks = level.callbacks or []
    level.callbacks.append(adapted)
    return tensor, adapted


def _is_among(value: object, values: tuple[Any, ...]) -> bool:
    return any(value is each for each in values)


class _Call:
    """One call of a custom Function."""

    def __init__(self, level: Table, function: Any, arguments: tuple[Any, ...]) -> None:
        self.function = function
        self.tangents = [level.tangent_of(each) for each in arguments]
        # Copies, which keep this history whatever is written later.
        self.sources = [
            x.clone()
            if isinstance(x, Tensor) and x.requires_grad and _C.is_grad_enabled()
            else None
            for x in arguments
        ]
        self.told: dict[str, tuple[Any, ...]] = {}
        self.outputs: list[Tensor] = []
        self.context: Any = None
        # A level beneath shows the Function other objects than this one has.
        self.received: tuple[Any, ...] = ()
        self.returned: tuple[Any, ...] = ()
        self.final: dict[int, Any] = {}
        self.results: list[Any] = []
        self.age = 0

    def watching(self, ctx: Any) -> Context:
        def noting(name: str) -> Callable[..., None]:
            def note(*tensors: Any) -> None:
                getattr(ctx, name)(*tensors)
                self.told[name] = tensors

            return note

        self.context = ctx
        names = "save_for_backward", "save_for_forward", "mark_dirty", "mark_non_differentiable"
        return Context(ctx, **{name: noting(name) for name in names})

    def learn(self, arguments: tuple[Any, ...], results: tuple[Any, ...]) -> None:
        self.final = dict(zip(map(id, self.received), arguments, strict=False))
        self.final |= zip(map(id, self.returned), results, strict=True)
        written = self.named("mark_dirty")
        # An argument that is only passed through keeps its own tangent.
        self.results = [
            y[...] if is_inexact(y) and _is_among(y, arguments) and not _is_among(y, written) else y
            for y in results
        ]

    def named(self, name: str) -> tuple[Any, ...]:
        """What a method of `ctx` was given, as the arguments and outputs at this level."""
        return tuple(self.final.get(id(each), each) for each in self.told.get(name, ()))

    def pass_tangents(self, run: _Pass, grads: list[Any]) -> None:
        if all(each is None for each in grads):
            return
        changes = run.quietly(run.changes, self.outputs)
        found = dict(zip(map(id, self.outputs), zip(grads, changes, strict=True), strict=True))
        pairs = [found.get(id(each), (None, None)) for each in self.results]
        ctx = Context(self.context, saved_tensors=self.named("save_for_backward"))

        def backward(*given: Any) -> Any:
            filled = [
                _C.zeros_like(y)
                if g is None and isinstance(y, Tensor) and ctx.materialize_grads
                else g
                for g, y in zip(given, self.results, strict=True)
            ]
            return backward_of(self.function)(ctx, *filled)

        results = run.call(backward, *map(list, zip(*pairs, strict=True)))
        for source, tangent, (grad, change) in zip(
            self.sources, self.tangents, results, strict=False
        ):
            if source is not None:
                grad, change = (
                    x if x is None or run.batch >= 0 else x.sum_to_size(source.shape)
                    for x in (grad, change)
                )
                run.add(source, tangent, grad, change)


def _watched(level: Table, function: Any, sets_up: bool, calls: list[_Call]) -> Any:
    """`function`, but that it tells `calls[0]` what it does, and lets no tangent pass back."""

    def forward(ctx: Any, *args: Any) -> Any:
        result = function.forward(calls[0].watching(ctx), *args)
        calls[0].returned = as_tuple(result)
        return result

    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        calls[0].returned = as_tuple(output)
        calls[0].received = inputs
        function.setup_context(calls[0].watching(ctx), inputs, output)

    def backward(ctx: Any, *grads: Any) -> Any:
        if level.is_passing_tangents:
            return (None,) * len(ctx.needs_input_grad)
        return backward_of(function)(ctx, *grads)

    if not sets_up:
        return derive(function, False, forward=forward, backward=backward)
    # A `vmap` rule of its own would apply the Function without what is added here.
    has_rule = function.vmap is not not_defined
    return derive(
        function,
        has_rule or function.generate_vmap_rule,
        forward=function.apply if has_rule else function.forward,
        setup_context=setup_context,
        backward=backward,
    )


def _push_forward(level: Table, call: _Call, arguments: tuple[Any, ...]) -> None:
    name, written = call.function.__name__, call.named("mark_dirty")
    if call.function.jvp is not_defined:
        raise NotImplementedError(
            f"forward AD: {name} has no jvp. You must implement the jvp function to use it here"
        )
    tangents = list(call.tangents)
    for place, argument in enumerate(arguments):
        if tangents[place] is None:
            if is_inexact(argument) and call.context.materialize_grads:
                tangents[place] = _C.zeros_like(argument)
        elif _is_among(argument, written):
            tangents[place] = tangents[place].clone()
    saved = call.named("save_for_forward") or call.named("save_for_backward")
    found = as_tuple(call.function.jvp(Context(call.context, saved_tensors=saved), *tangents))
    if len(found) != len(call.results):
        raise RuntimeError(
            f"forward AD: the jvp of {name} returned {len(found)} tangents for "
            f"{len(call.results)} outputs"
        )
    constants = call.named("mark_non_differentiable")
    for output, tangent in zip(call.results, found, strict=True):
        if not is_inexact(output) or _is_among(output, constants):
            continue
        if tangent is not None:
            if not isinstance(tangent, Tensor) or tangent.shape != output.shape:
                raise RuntimeError(
                    f"forward AD: the jvp of {name} must return a tangent of shape "
                    f"{list(output.shape)}, not {getattr(tangent, 'shape', type(tangent))}"
                )
            tangent = held_constant(level, tangent.to(output.dtype))
        (level.store if _is_among(output, written) else level.set_own)(output, tangent)


@rule("apply_bound")
def _apply(level: Table, op: _Primitive, function: Any, arguments: Any, sets_up: bool) -> Any:
    call = _Call(level, function, arguments)
    has_tangents = any(each is not None for each in call.tangents)
    if not has_tangents and all(each is None for each in call.sources):
        return op(function, arguments, sets_up)
    calls = [call]
    result = op(_watched(level, function, sets_up, calls), arguments, sets_up)
    calls.clear()  # the graph would keep its own outputs alive
    call.learn(arguments, as_tuple(result))
    if has_tangents:
        _push_forward(level, call, arguments)
    written = call.named("mark_dirty")
    call.outputs = list(
        {id(y): y for y in call.results if is_inexact(y) and y.requires_grad}.values()
    )
    if not call.outputs:
        return shaped_like(result, call.results)
    call.age = passes.age_of(call.outputs[0])
    level.callbacks = level.callbacks or []
    level.callbacks.append(call)
    kept = {id(y) for y in call.outputs} - {id(y) for y in written}
    return shaped_like(
        result, [level.within(y.clone) if id(y) in kept else y for y in call.results]
    )


def _leaves_behind(roots: list[Any]) -> list[Tensor]:
    pending = [_C._gradient_edge(x)[0] if isinstance(x, Tensor) else x[0] for x in roots]
    seen = set(pending)
    for node in pending:
        for following, _ in node.next_functions:
            if following is not None and following not in seen:
                seen.add(following)
                pending.append(following)
    return [node.variable for node in pending if hasattr(node, "variable")]


@rule("run_engine")
def _run_engine(level: Table, op: _Primitive, *args: Any) -> Any:
    outputs, given, inputs, retain, create, accumulate, batch = args
    roots = passes.as_list(outputs)
    run = _Pass(level, op, create, batch)
    run.starts = list(zip(roots, passes.seeds_for(roots, given), strict=True))
    for root, seed in run.starts:
        run.add(root, level.tangent_of(root), seed, level.tangent_of(seed))
    if not run.changes:
        return op(*args)
    wanted = _leaves_behind(roots) if inputs is None else passes.as_list(inputs)
    oldest = min(map(passes.age_of, wanted), default=0)
    callbacks = [each for each in level.callbacks or () if each.age >= oldest]
    callbacks.sort(key=lambda each: -each.age)
    found = run.gradients(run.starts, wanted + [y for each in callbacks for y in each.outputs])
    remaining = iter(found[len(wanted) :])
    for each in callbacks:
        each.pass_tangents(run, [next(remaining) for _ in each.outputs])
    changes = run.quietly(run.changes, wanted, retain)
    duals = [
        None if grad is None else level.dual(grad, change)
        for grad, change in zip(found, changes, strict=False)
    ]
    if not accumulate:
        return tuple(duals)
    for leaf, grad in zip(wanted, duals, strict=True):
        if grad is not None and leaf.is_leaf:
            with _C.set_grad_enabled(create):
                leaf.grad = level.within(passes.total, leaf.grad, level.within(grad.clone))
            hooks.after_accumulation(leaf)
    return ()

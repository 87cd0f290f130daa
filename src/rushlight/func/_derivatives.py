"""Derivatives as functions. Arguments and results may be nested containers of tensors.

A result has a history only if it depends on something that requires grad outside the transform:
a parameter, or the input of an enclosing transform.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import rushlight as torch

from .. import _C
from .._C import Tensor
from ..autograd._linear_maps import (
    Transposed,
    jacobian_by_columns,
    jacobian_by_rows,
    or_zeros,
    pull_back,
    zero_block,
)
from ..utils._pytree import _LEAF, TreeSpec, tree_flatten, tree_map_only
from ._vmap import check_chunk_size, check_randomness, has_drawn_since

Function = Callable[..., Any]
Positions = int | tuple[int, ...]


def _flat_tensors(tree: Any, caller: str, what: str) -> tuple[list[Tensor], TreeSpec]:
    if isinstance(tree, Tensor):
        return [tree], _LEAF
    leaves, spec = tree_flatten(tree)
    kinds = [type(leaf).__name__ for leaf in leaves if not isinstance(leaf, Tensor)]
    if kinds or not leaves:
        error = ValueError if what == "inputs" and caller != "jvp" else RuntimeError
        raise error(f"{caller}: the {what} must be Tensors, but got {kinds or 'none'}")
    return leaves, spec


def _matching(tree: Any, like: list[Tensor], spec: TreeSpec, caller: str) -> list[Tensor]:
    vectors, found = _flat_tensors(tree, caller, "vectors")
    if found != spec:
        raise RuntimeError(f"{caller}: expected the structure {spec}, but got {found}")
    for vector, model in zip(vectors, like, strict=True):
        if vector.shape != model.shape:
            raise RuntimeError(
                f"{caller}: expected shape {list(model.shape)}, but got {list(vector.shape)}"
            )
    return vectors


def _is_followed(tensor: Tensor) -> bool:
    return tensor.requires_grad and _C.is_grad_enabled() and _C._reaches_leaf(tensor)


def _released(tensor: Tensor) -> Tensor:
    return tensor.detach() if tensor.requires_grad and not _is_followed(tensor) else tensor


class _Trace:
    """One recorded call of `func(primals)`."""

    def __init__(self, caller: str, func: Function, primals: Any, has_aux: bool) -> None:
        self.caller, self.has_aux = caller, has_aux
        self.inputs, self.input_spec = _flat_tensors(primals, caller, "inputs")
        records, own_leaves, copies = _C.is_grad_enabled(), [], []
        with _C.inference_mode(False):
            for x in self.inputs:
                if not (records and x.requires_grad):
                    x = (x.clone() if x.is_inference() else x).detach().requires_grad_()
                    own_leaves.append(x)
                # A copy has a node of its own, so other uses of the same tensor are not mixed in.
                copies.append(x.clone())
            self.edges = list(map(_C._gradient_edge, copies))
            result = func(self.input_spec.unflatten(copies))
        # From here on, only what is outside the transform counts as requiring grad.
        for leaf in own_leaves:
            leaf.requires_grad_(False)
        if has_aux:
            if not isinstance(result, tuple) or len(result) != 2:
                raise RuntimeError(
                    f"{caller}: with has_aux, the function must return (output, aux)"
                )
            result, aux = result
            self.aux = tree_map_only(Tensor, _released, aux)
        self.outputs, self.output_spec = _flat_tensors(result, caller, "outputs")
        self.is_followed = any(map(_is_followed, self.outputs))

    def value(self) -> Any:
        return self.output_spec.unflatten(map(_released, self.outputs))

    def with_aux(self, *results: Any) -> Any:
        if self.has_aux:
            return *results, self.aux
        return results if len(results) > 1 else results[0]

    def creates_graph(self, vectors: Sequence[Tensor] = ()) -> bool:
        return (self.is_followed and _C.is_grad_enabled()) or any(map(_is_followed, vectors))

    def pull_back(self, weights: list[Tensor], create: bool, retain: bool) -> Any:
        return self._for_inputs(pull_back(self.outputs, self.edges, weights, create, retain))

    def _for_inputs(self, gradients: Sequence[Tensor | None]) -> Any:
        return self.input_spec.unflatten(map(_released, or_zeros(gradients, self.inputs)))

    def gradient(self) -> Any:
        output, create = self.outputs[0], self.is_followed
        if self.output_spec is not _LEAF or output.ndim != 0 or output.is_complex():
            shapes = [list(y.shape) for y in self.outputs]
            raise RuntimeError(f"grad: Expected a real scalar Tensor, got {output.dtype} {shapes}")
        if not output.requires_grad:
            return self._for_inputs([None] * len(self.inputs))
        return self._for_inputs(_C._run_engine(output, None, self.edges, create, create, False))

    def pushing(self, strict: bool = False) -> Function:
        with _C.inference_mode(False):
            transposed = Transposed(self.outputs, self.edges)

        def push_forward(*tangents: Any) -> Any:
            vectors = _matching(tangents, self.inputs, self.input_spec, self.caller)
            found = transposed.push_forward(vectors, self.creates_graph(vectors))
            if strict and any(product is None for product in found):
                raise RuntimeError("jvp: an output is independent of the inputs, and strict=True")
            return self.output_spec.unflatten(map(_released, or_zeros(found, self.outputs)))

        return push_forward

    def jacobian(self, by_columns: bool) -> Any:
        compute = jacobian_by_columns if by_columns else jacobian_by_rows
        create = self.creates_graph()
        with _C.inference_mode(False):
            blocks = compute(self.outputs, self.inputs, self.edges, create)
        return self.output_spec.unflatten(
            self.input_spec.unflatten(
                zero_block(output, x) if block is None else _released(block)
                for block, x in zip(row, self.inputs, strict=True)
            )
            for output, row in zip(self.outputs, blocks, strict=True)
        )

    def refuse_complex(self, tensors: list[Tensor]) -> None:
        if any(tensor.is_complex() for tensor in tensors):
            raise RuntimeError(f"{self.caller}: Expected real tensors, but received a complex one")


def _positions(argnums: Positions, count: int) -> list[int]:
    wanted = argnums if isinstance(argnums, tuple) else (argnums,)
    if not wanted or not all(isinstance(i, int) and -count <= i < count for i in wanted):
        raise RuntimeError(f"argnums={argnums!r} does not name any of {count} positional inputs")
    positions = [i % count for i in wanted]
    if len(set(positions)) < len(positions):
        raise RuntimeError(f"argnums elements must be unique, got {argnums}")
    return positions


def _trace_at(
    caller: str, func: Function, argnums: Positions, has_aux: bool, args: Any, kwargs: Any
) -> _Trace:
    """Traces `func` as a function of the arguments that `argnums` picks."""
    if type(argnums) is int and 0 <= argnums < len(args):
        before, after = args[:argnums], args[argnums + 1 :]
        return _Trace(caller, lambda x: func(*before, x, *after, **kwargs), args[argnums], has_aux)
    positions, several = _positions(argnums, len(args)), isinstance(argnums, tuple)

    def of_chosen(chosen: Any) -> Any:
        replaced = dict(zip(positions, chosen if several else [chosen], strict=True))
        return func(*(replaced.get(i, arg) for i, arg in enumerate(args)), **kwargs)

    chosen = tuple(args[i] for i in positions)
    return _Trace(caller, of_chosen, chosen if several else chosen[0], has_aux)


def grad_and_value(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """A function that returns the gradient of the scalar `func`, and what `func` returned."""

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        trace = _trace_at("grad", func, argnums, has_aux, args, kwargs)
        return trace.gradient(), trace.with_aux(trace.value())

    return differentiated


def grad(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """A function that returns the gradient of the scalar `func` for the arguments at `argnums`.

    With `has_aux`, `func` returns (scalar, aux), and the result is (gradient, aux).
    """

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        trace = _trace_at("grad", func, argnums, has_aux, args, kwargs)
        return trace.with_aux(trace.gradient())

    return differentiated


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> Any:
    """`func(*primals)`, and a function that multiplies cotangents by its Jacobian."""
    trace = _Trace("vjp", lambda args: func(*args), primals, has_aux)
    if not all(y.is_floating_point() or y.is_complex() for y in trace.outputs):
        raise RuntimeError("vjp: every output must be a floating-point or complex Tensor")

    def pull(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        weights = _matching(cotangents, trace.outputs, trace.output_spec, "vjp")
        create = trace.creates_graph(weights) and create_graph is not False
        return trace.pull_back(weights, create, retain_graph)

    return trace.with_aux(trace.value(), pull)


def jvp(
    func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> Any:
    """`func(*primals)`, and the product of its Jacobian and `tangents`.

    It takes two backward passes, so every operation in `func` needs a second derivative.
    """
    if not isinstance(primals, tuple) or not isinstance(tangents, tuple):
        raise RuntimeError("jvp: Expected primals and tangents to be tuples")
    trace = _Trace("jvp", lambda args: func(*args), primals, has_aux)
    return trace.with_aux(trace.value(), trace.pushing(strict)(*tangents))


def linearize(func: Function, *primals: Any) -> tuple[Any, Function]:
    """`func(*primals)`, and a function that gives each `jvp` there for one backward pass."""
    trace = _Trace("linearize", lambda args: func(*args), primals, False)
    return trace.value(), trace.pushing()


def jacrev(
    func: Function, argnums: Positions = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """A function that returns the Jacobian of `func`, a row at a time."""
    check_chunk_size(chunk_size)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        trace = _trace_at("jacrev", func, argnums, has_aux, args, kwargs)
        trace.refuse_complex(trace.inputs + trace.outputs)
        return trace.with_aux(trace.jacobian(by_columns=False))

    return differentiated


def jacfwd(
    func: Function, argnums: Positions = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """A function that returns the Jacobian of `func`, by columns if they are fewer than its rows.

    `func` runs once, so it may draw random numbers only with `randomness="same"`.
    """
    check_randomness(randomness)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        rng_state = torch.get_rng_state()
        trace = _trace_at("jacfwd", func, argnums, has_aux, args, kwargs)
        if randomness != "same" and has_drawn_since(rng_state):
            raise RuntimeError("jacfwd: a random operation needs randomness='same'")
        trace.refuse_complex(trace.inputs + trace.outputs)
        columns, rows = (sum(map(Tensor.numel, side)) for side in (trace.inputs, trace.outputs))
        return trace.with_aux(trace.jacobian(by_columns=columns < rows))

    return differentiated


def hessian(func: Function, argnums: Positions = 0) -> Function:
    """A function that returns the Jacobian of the Jacobian of `func`."""
    return jacfwd(jacrev(func, argnums), argnums)

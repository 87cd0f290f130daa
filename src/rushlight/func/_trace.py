"""One recorded call of a function, and the derivatives that can be read from its graph.

A result has a history only if it depends on something that requires grad outside the transform:
a parameter, or the input of an enclosing transform.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import _C
from .._C import Tensor
from .._core.constants import DTYPES
from ..autograd._linear_maps import (
    Transposed,
    jacobian_by_columns,
    jacobian_by_rows,
    pull_back,
    zero_block,
)
from ..utils._pytree import _LEAF, TreeSpec, tree_flatten, tree_map_only

Function = Callable[..., Any]
Positions = int | tuple[int, ...]


@functools.lru_cache(maxsize=16)
def _tuple_spec(length: int) -> TreeSpec:
    return TreeSpec(tuple, None, [_LEAF] * length)


@functools.cache
def _any_leaf() -> Tensor:
    return _C.zeros((), dtype=DTYPES["float32"], device="cpu", requires_grad=True)


def _flat_tensors(tree: Any, caller: str, what: str) -> tuple[list[Tensor], TreeSpec]:
    if isinstance(tree, Tensor):
        return [tree], _LEAF
    if type(tree) is tuple and {*map(type, tree)} == {Tensor}:
        return list(tree), _tuple_spec(len(tree))
    leaves, spec = tree_flatten(tree)
    kinds = [type(leaf).__name__ for leaf in leaves if not isinstance(leaf, Tensor)]
    if kinds or not leaves:
        error = ValueError if what == "inputs" and caller != "jvp" else RuntimeError
        raise error(f"{caller}: the {what} must be Tensors, but got {kinds or 'none'}")
    return leaves, spec


def _matching(tree: Any, like: list[Tensor], spec: TreeSpec, caller: str) -> list[Tensor]:
    vectors, found = _flat_tensors(tree, caller, "vectors")
    if found is not spec and found != spec:
        raise RuntimeError(f"{caller}: expected the structure {spec}, but got {found}")
    for index, vector in enumerate(vectors):
        if vector.shape != like[index].shape:
            raise RuntimeError(
                f"{caller}: expected shape {list(like[index].shape)}, but got {list(vector.shape)}"
            )
    return vectors


class Trace:
    """The graph of `func(primals)`. As in `_linear_maps`, plain loops are for speed."""

    def __init__(self, caller: str, func: Function, primals: Any, has_aux: bool) -> None:
        self.caller, self.has_aux = caller, has_aux
        self.inputs, self.input_spec = _flat_tensors(primals, caller, "inputs")
        self.edges = []
        records, own_leaves, copies = _C.is_grad_enabled(), [], []
        with _C.inference_mode(False):
            # Older nodes are outside the transform, so their long histories need not be searched.
            self._start = _any_leaf().clone()
            for x in self.inputs:
                if not (records and x.requires_grad):
                    x = (x.clone() if x.is_inference() else x.detach()).requires_grad_()
                    own_leaves.append(x)
                # A copy has a node of its own, so other uses of the same tensor are not mixed in.
                copies.append(x.clone())
                self.edges.append(_C._gradient_edge(copies[-1]))
            is_single = self.input_spec is _LEAF
            result = func(copies[0] if is_single else self.input_spec.unflatten(copies))
        # From here on, only what is outside the transform counts as requiring grad.
        for leaf in own_leaves:
            leaf.requires_grad_(False)
        if has_aux:
            if not isinstance(result, tuple) or len(result) != 2:
                raise RuntimeError(
                    f"{caller}: with has_aux, the function must return (output, aux)"
                )
            result, aux = result
            self.aux = tree_map_only(Tensor, self._released, aux)
        self.outputs, self.output_spec = _flat_tensors(result, caller, "outputs")
        self.is_followed = self._any_followed(self.outputs)

    def _any_followed(self, tensors: Sequence[Tensor]) -> bool:
        if _C.is_grad_enabled():
            for tensor in tensors:
                if tensor.requires_grad and _C._reaches_leaf(tensor, self._start):
                    return True
        return False

    def _released(self, tensor: Tensor) -> Tensor:
        is_stale = tensor.requires_grad and not self._any_followed((tensor,))
        return tensor.detach() if is_stale else tensor

    def _tree(self, found: Sequence[Tensor | None], like: list[Tensor], spec: TreeSpec) -> Any:
        leaves = []
        for index, tensor in enumerate(found):
            leaves.append(_C.zeros_like(like[index]) if tensor is None else self._released(tensor))
        return leaves[0] if spec is _LEAF else spec.unflatten(leaves)

    def _creates_graph(self, vectors: Sequence[Tensor] = ()) -> bool:
        return (self.is_followed and _C.is_grad_enabled()) or self._any_followed(vectors)

    def value(self) -> Any:
        """What the function returned."""
        return self._tree(self.outputs, self.outputs, self.output_spec)

    def with_aux(self, *results: Any) -> Any:
        """`results`, followed by any auxiliary value. One alone is not put in a tuple."""
        if self.has_aux:
            return *results, self.aux
        return results if len(results) > 1 else results[0]

    def gradient(self) -> Any:
        """The derivative of a scalar output, in the form of the inputs."""
        output, create = self.outputs[0], self.is_followed
        if self.output_spec is not _LEAF or output.ndim != 0 or output.is_complex():
            shapes = [list(y.shape) for y in self.outputs]
            raise RuntimeError(f"grad: Expected a real scalar Tensor, got {output.dtype} {shapes}")
        if not output.requires_grad:
            return self._tree([None] * len(self.inputs), self.inputs, self.input_spec)
        found = _C._run_engine(output, None, self.edges, create, create, False)
        return self._tree(found, self.inputs, self.input_spec)

    def pull_back(
        self, cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None
    ) -> Any:
        """The product of `cotangents` and the Jacobian."""
        weights = _matching(cotangents, self.outputs, self.output_spec, self.caller)
        create = create_graph is not False and self._creates_graph(weights)
        found = pull_back(self.outputs, self.edges, weights, create, retain_graph)
        return self._tree(found, self.inputs, self.input_spec)

    def pushing(self, strict: bool = False) -> Function:
        """A function that multiplies the Jacobian by tangents."""
        with _C.inference_mode(False):
            transposed = Transposed(self.outputs, self.edges)

        def push_forward(*tangents: Any) -> Any:
            vectors = _matching(tangents, self.inputs, self.input_spec, self.caller)
            found = transposed.push_forward(vectors, self._creates_graph(vectors))
            if strict and any(product is None for product in found):
                raise RuntimeError("jvp: an output is independent of the inputs, and strict=True")
            return self._tree(found, self.outputs, self.output_spec)

        return push_forward

    def jacobian(self, is_forward: bool) -> Any:
        """Each block has its input's dtype, or its output's if `is_forward`."""
        surplus_rows = 0
        for sign, side in ((-1, self.inputs), (1, self.outputs)):
            for tensor in side:
                if tensor.is_complex():
                    raise RuntimeError(f"{self.caller}: Expected real tensors, got {tensor.dtype}")
                surplus_rows += sign * tensor.numel()
        compute = jacobian_by_columns if is_forward and surplus_rows > 0 else jacobian_by_rows
        create = self._creates_graph()
        with _C.inference_mode(False):
            blocks = compute(self.outputs, self.inputs, self.edges, create)
        rows = []
        for position, row in enumerate(blocks):
            output, own = self.outputs[position], []
            for index, block in enumerate(row):
                if block is None:
                    block = zero_block(output, self.inputs[index])
                if is_forward and output.is_floating_point():
                    block = block.to(output.dtype)
                own.append(self._released(block))
            rows.append(own[0] if self.input_spec is _LEAF else self.input_spec.unflatten(own))
        return rows[0] if self.output_spec is _LEAF else self.output_spec.unflatten(rows)


def _positions(argnums: Positions, count: int) -> list[int]:
    wanted = argnums if isinstance(argnums, tuple) else (argnums,)
    if not wanted or not all(isinstance(i, int) and -count <= i < count for i in wanted):
        raise RuntimeError(f"argnums={argnums!r} does not name any of {count} positional inputs")
    positions = [i % count for i in wanted]
    if len(set(positions)) < len(positions):
        raise RuntimeError(f"argnums elements must be unique, got {argnums}")
    return positions


def trace_at(
    caller: str, func: Function, argnums: Positions, has_aux: bool, args: Any, kwargs: Any
) -> Trace:
    """Traces `func` as a function of the arguments that `argnums` picks."""
    if type(argnums) is int and 0 <= argnums < len(args):
        before, after = args[:argnums], args[argnums + 1 :]
        return Trace(caller, lambda x: func(*before, x, *after, **kwargs), args[argnums], has_aux)
    positions, several = _positions(argnums, len(args)), isinstance(argnums, tuple)

    def of_chosen(chosen: Any) -> Any:
        replaced = dict(zip(positions, chosen if several else [chosen], strict=True))
        return func(*(replaced.get(i, arg) for i, arg in enumerate(args)), **kwargs)

    chosen = tuple(args[i] for i in positions)
    return Trace(caller, of_chosen, chosen if several else chosen[0], has_aux)

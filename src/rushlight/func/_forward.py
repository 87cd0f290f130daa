"""Derivatives by forward mode. Arguments and results may be nested containers of tensors."""

from __future__ import annotations

import functools
from typing import Any

from .. import _C
from .._C import Tensor, _Primitive
from .._dispatch.handlers import TRANSFORM, Handler
from .._dispatch.primitives import tensors_in
from .._dispatch.tangents.tape import LinearTape
from ..autograd._forward import _fitted, _jacobian_by_columns, _push_forward
from ..autograd._linear_maps import _or_zeros
from ..utils._pytree import TreeSpec, tree_map_only
from ._arguments import (
    Function,
    Positions,
    check_randomness,
    check_real,
    choose,
    flat_tensors,
    matching,
    rebuilt,
    split_aux,
)
from ._reverse import jacrev


class _Flattened:
    """A function of one tree, as a function from a list of tensors to a list of tensors."""

    aux: Any
    output_spec: TreeSpec

    def __init__(self, caller: str, func: Function, primals: Any, has_aux: bool) -> None:
        self.caller, self.func, self.has_aux = caller, func, has_aux
        self.inputs, self.input_spec = flat_tensors(primals, caller, "inputs")

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        result = self.func(rebuilt(inputs, self.input_spec))
        if self.has_aux:
            result, self.aux = split_aux(self.caller, result)
        outputs, self.output_spec = flat_tensors(result, self.caller, "outputs")
        return outputs

    def fitting(self, tangents: Any) -> list[Tensor]:
        vectors = matching(tangents, self.inputs, self.input_spec, self.caller)
        return list(map(_fitted, [self.caller] * len(vectors), self.inputs, vectors))


def jvp(
    func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> Any:
    """`func(*primals)`, and the product of its Jacobian and `tangents`.

    With `strict`, an output that does not depend on the inputs is an error, not zeros.
    """
    if not isinstance(primals, tuple) or not isinstance(tangents, tuple):
        raise RuntimeError("jvp: Expected primals and tangents to be tuples")
    function = _Flattened("jvp", lambda args: func(*args), primals, has_aux)
    outputs, found = _push_forward(function, function.inputs, function.fitting(tangents))
    products = []
    for index, product in enumerate(found):
        if product is None and strict:
            raise RuntimeError("jvp: an output is independent of the inputs, and strict=True")
        products.append(_C.zeros_like(outputs[index]) if product is None else product.clone())
    results = rebuilt(outputs, function.output_spec), rebuilt(products, function.output_spec)
    return (*results, function.aux) if has_aux else results


def linearize(func: Function, *primals: Any) -> tuple[Any, Function]:
    """`func(*primals)`, and a function that gives each `jvp` there without running `func`."""
    function = _Flattened("linearize", lambda args: func(*args), primals, False)
    with LinearTape([_C.ones_like(x) for x in function.inputs]) as tape:
        outputs, found = _push_forward(function, function.inputs, tape.inputs)
    products = _or_zeros(found, outputs)

    def linear(*tangents: Any) -> Any:
        return rebuilt(tape.replay(function.fitting(tangents), products), function.output_spec)

    return rebuilt(outputs, function.output_spec), linear


def jacfwd(
    func: Function, argnums: Positions = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """A function that returns the Jacobian of `func`, from one call with a batch of tangents.

    `randomness` is that of `vmap` over the columns.
    """
    check_randomness(randomness)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        function = _Flattened("jacfwd", *choose(func, argnums, args, kwargs), has_aux)
        check_real("jacfwd", function.inputs)
        for x in function.inputs:
            _fitted("jacfwd", x, x)
        level, blocks = _jacobian_by_columns(function, function.inputs, randomness)
        check_real("jacfwd", [row[0] for row in blocks])
        rows = [rebuilt(row, function.input_spec) for row in blocks]
        jacobian = rebuilt(rows, function.output_spec)
        return (
            (jacobian, tree_map_only(Tensor, level.example, function.aux)) if has_aux else jacobian
        )

    return differentiated


class _ModesDiffer(Exception):
    pass


def _note_difference(watch: _Watch, op: _Primitive, *args: Any) -> Any:
    watch.modes_differ = True
    return op(*args)


def _note_draw(watch: _Watch, op: _Primitive, *args: Any) -> Any:
    result = op(*args)
    # A dropout that is off returns its input.
    watch.modes_differ |= op.mutates or result is not args[0]
    return result


def _note_unrecorded(watch: _Watch, op: _Primitive, *args: Any) -> Any:
    if not _C.is_grad_enabled() and any(x.requires_grad for x in tensors_in(args)):
        watch.modes_differ = True
    return op(*args)


class _Watch(Handler):
    """Finds what forward mode treats otherwise than reverse mode does."""

    rank = TRANSFORM
    modes_differ = False

    @staticmethod
    def rule_for(op: _Primitive) -> Function | None:
        if op.identifier == "apply_bound":
            return _note_difference
        if op.kind == "Random":
            return _note_draw
        return None if op.kind in ("Factory", "Graph") else _note_unrecorded

    def adapt_hook(self, tensor: Tensor, hook: Function) -> tuple[Tensor, Function]:
        self.modes_differ = True
        return tensor, hook


def hessian(func: Function, argnums: Positions = 0) -> Function:
    """A function that returns `jacfwd(jacrev(func))`.

    Reverse mode twice gives the same several times sooner, so it tries that first. If `func` turns
    out to use a custom Function, a hook or `no_grad`, it is called again under forward mode.
    """

    def watched(*args: Any, **kwargs: Any) -> Any:
        with _Watch() as watch:
            result = func(*args, **kwargs)
        if watch.modes_differ:
            raise _ModesDiffer
        return result

    by_reverse = jacrev(jacrev(watched, argnums), argnums)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        try:
            return by_reverse(*args, **kwargs)
        except _ModesDiffer:
            pass
        return jacfwd(jacrev(func, argnums), argnums)(*args, **kwargs)

    return differentiated

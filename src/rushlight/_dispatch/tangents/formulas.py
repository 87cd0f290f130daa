"""Tangents of operations that are neither elementwise nor linear."""

from __future__ import annotations

from functools import reduce

from ... import _C
from ..._C import Tensor, _DualLevel, _Primitive
from ..passes import Tracking, release, total, track
from ..primitives import map_tensors, tensors_in
from .table import Table, is_inexact, rewrite, rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _pull_back(outputs: Any, weights: Any, inputs: Any, create: bool) -> list[Any]:
    pairs = [
        (output, weight)
        for output, weight in zip(outputs, weights, strict=True)
        if output is not None and weight is not None and output.requires_grad
    ]
    if not pairs:
        return [None] * len(inputs)
    roots, seeds = zip(*pairs, strict=True)
    return list(_C._run_engine(roots, seeds, inputs, True, create, False))


def _may_be_differentiated(tensors: Any) -> bool:
    if any(isinstance(handler, _DualLevel) for handler in _C._handlers()):
        return True
    return _C.is_grad_enabled() and any(x.requires_grad for x in tensors_in(tensors))


def by_reverse_passes(level: Table, op: _Primitive, *args: Any) -> Any:
    """A pull-back is linear in its weights, so its derivative for them is the push-forward."""
    duals = [x for x in tensors_in(args) if level.tangent_of(x) is not None]
    if not duals:
        return op(*args)
    tangents = [level.tangent_of(x) for x in duals]
    create = _may_be_differentiated((args, tangents))
    with Tracking() as tracking:
        anchors = track(duals, tracking)
        remaining = iter(anchors)
        result = op(
            *map_tensors(lambda x: x if level.tangent_of(x) is None else next(remaining), args)
        )
        outputs = [y for y in tensors_in(result) if y.requires_grad]
        found: list[Any] = []
        if outputs:
            with Tracking() as inner:
                weights = track([_C.ones_like(y) for y in outputs], inner)
                gradients = _pull_back(outputs, [w.clone() for w in weights], anchors, True)
                if hasattr(op, "function") and not all(
                    g is None or g.requires_grad for g in gradients
                ):
                    raise NotImplementedError(
                        f"forward AD: the backward of {op.name} is not itself differentiable"
                    )
                found = _pull_back(gradients, tangents, weights, create)
    by_output = {id(y): t for y, t in zip(outputs, found, strict=True) if t is not None}
    # Samples that are all the same stand in for the arguments only here.
    primals = tensors_in(op(*args) if tracking.has_spread else result)

    def dual(output: Tensor) -> Tensor:
        tangent = by_output.get(id(output))
        primal = release(next(primals), tracking.start)
        return level.give(primal, None if tangent is None else release(tangent, tracking.start))

    return map_tensors(dual, result)


def _reduced(level: Table, op: _Primitive, dims: Any, input: Tensor, *rest: Any) -> Any:
    """Each element counts towards one result, so one gradient holds the whole Jacobian."""
    tangent = level.tangent_of(input)
    if tangent is None or input.is_complex():
        return NotImplemented
    result, create = op(input, *rest), _may_be_differentiated(input)
    with Tracking() as tracking:
        anchors = track([input], tracking)
        again = op(anchors[0], *rest)
        (slopes,) = _pull_back([again], [_C.ones_like(again)], anchors, create)
    products = release(slopes, tracking.start) * tangent
    return level.give(result, products.sum(dims).reshape(result.shape))


@rule(
    "amax amin max min median nanmedian prod logsumexp sum_of_numbers linalg_vector_norm norm "
    "norm_by_name var std var_corrected std_corrected var_of_all std_of_all"
)
def _reduce(level: Table, op: _Primitive, *args: Any) -> Any:
    return _reduced(level, op, args[op.positions["dim"]] if "dim" in op.positions else None, *args)


@rule("linalg_det det logdet")
def _reduce_matrices(level: Table, op: _Primitive, *args: Any) -> Any:
    return _reduced(level, op, (-2, -1), *args)


def formula(identifiers: str) -> Callable[[Callable[..., Any]], Any]:
    """Decorate `(tangent, result, *args)`, which gives the tangent of the first result from that of
    the first argument."""

    def register(function: Callable[..., Any]) -> Any:
        @rule(identifiers)
        def apply(level: Table, op: _Primitive, input: Tensor, *rest: Any) -> Any:
            tangent, result = level.tangent_of(input), op(input, *rest)
            if tangent is None:
                return result
            if isinstance(result, Tensor):
                return level.give(result, function(tangent, result, input, *rest))
            values = level.give(result[0], function(tangent, result, input, *rest))
            return type(result)((values, *result[1:]))

        return function

    return register


@formula("softmax masked_softmax")
def _softmax(tangent: Tensor, result: Tensor, input: Tensor, dim: int = -1, *rest: Any) -> Tensor:
    weighted = result * tangent
    return weighted - result * weighted.sum(dim, True)


@formula("log_softmax")
def _log_softmax(tangent: Tensor, result: Tensor, input: Tensor, dim: int, *rest: Any) -> Tensor:
    return tangent - (result.exp() * tangent).sum(dim, True)


@formula("sort cummax cummin max_along min_along median_along nanmedian_along mode")
def _chosen(tangent: Tensor, result: Any, input: Tensor, dim: int, *rest: Any) -> Tensor:
    indices = result[1]
    if indices.ndim == input.ndim:
        return tangent.gather(dim, indices)
    return tangent.gather(dim, indices.unsqueeze(dim)).squeeze(dim)


@formula("topk kthvalue")
def _ranked(tangent: Tensor, result: Any, input: Tensor, k: int, dim: int, *rest: Any) -> Tensor:
    return _chosen(tangent, result, input, dim)


@formula("max_pool adaptive_max_pool")
def _pooled(tangent: Tensor, result: Any, input: Tensor, rank: int, *rest: Any) -> Tensor:
    indices = result[1]
    return tangent.flatten(-rank).gather(-1, indices.flatten(-rank)).view(indices.shape)


@formula("constant_pad_nd")
def _padded(tangent: Tensor, result: Tensor, input: Tensor, pad: Any, value: Any) -> Tensor:
    return _C.constant_pad_nd(tangent, pad)


@formula("linalg_inv linalg_inv_ex inverse")
def _inverse(tangent: Tensor, result: Any, *rest: Any) -> Tensor:
    inverse = result if isinstance(result, Tensor) else result[0]
    return -(inverse @ tangent @ inverse)


@formula("standard_gamma")
def _gamma_draw(tangent: Tensor, result: Tensor, input: Tensor, *rest: Any) -> Tensor:
    return tangent * _C._standard_gamma_grad(input, result)


@rule("linalg_solve")
def _solve(level: Table, op: _Primitive, a: Tensor, b: Tensor, left: bool, out: None) -> Any:
    if not left:
        return NotImplemented
    solution, change = op(a, b, left), level.tangent_of(a)
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    if change is not None:
        change = -(change @ solution[..., None])[..., 0] if is_vector else -(change @ solution)
    residual = total(level.tangent_of(b), change)
    if residual is None:
        return solution
    # With as many dimensions as each other, nothing is taken for a batch of vectors.
    columns = (
        residual.expand(solution.shape)[..., None] if is_vector else residual.expand(solution.shape)
    )
    found = op(a[(None,) * (columns.ndim - a.ndim)], columns, left)
    return level.give(solution, found[..., 0] if is_vector else found)


@rule("einsum")
def _einsum(level: Table, op: _Primitive, equation: str, operands: tuple[Tensor, ...]) -> Any:
    terms = [
        op(equation, (*operands[:place], tangent, *operands[place + 1 :]))
        for place, tangent in enumerate(map(level.tangent_of, operands))
        if tangent is not None
    ]
    return level.give(op(equation, operands), reduce(total, terms, None))


@rule("broadcast_tensors meshgrid")
def _each_alone(level: Table, op: _Primitive, tensors: tuple[Tensor, ...], *rest: Any) -> Any:
    views = op(tensors, *rest)
    tangents = op([level.tangent_or_zeros(each) for each in tensors], *rest)
    for given, view, tangent in zip(tensors, views, tangents, strict=True):
        if view is not given and level.tangent_of(given) is not None:
            level.set_of_view(view, tangent, level.root_of(given))
    return views


@rule("scatter scatter_value")
def _scatter(level: Table, op: _Primitive, input: Tensor, *rest: Any) -> Any:
    dim, index, source, how, _ = rest
    if how == "multiply" and isinstance(source, Tensor):
        return NotImplemented
    if isinstance(source, Tensor):
        change: Any = level.tangent_or_zeros(source)
    else:
        change = source if how == "multiply" else 0
    return level.give(op(input, *rest), op(level.tangent_or_zeros(input), dim, index, change, how))


rewrite("max_of_two")(lambda input, other, out: _C.maximum(input, other))
rewrite("min_of_two")(lambda input, other, out: _C.minimum(input, other))


@rule("dropout")
def _dropout(level: Table, op: _Primitive, input: Tensor, p: float, train: bool) -> Any:
    ones = _C.ones_like(input)
    kept = op(ones, p, train)
    return input if kept is ones else level.within(input.mul, kept)


@rule("as_tensor")
def _as_tensor(level: Table, op: _Primitive, data: Any, dtype: Any, device: Any) -> Any:
    if not is_inexact(data):
        return op(data, dtype, device)
    return level.within(data.to, device or data.device, dtype or data.dtype)


@rule("take_sample")
def _take_sample(level: Table, op: _Primitive, input: Tensor, *rest: Any) -> Tensor:
    result, tangent = op(input, *rest), level.tangent_of(input)
    return result if tangent is None else level.dual(result, op(tangent, *rest))


@rule("join_samples")
def _join_samples(level: Table, op: _Primitive, inputs: Any, *rest: Any) -> Tensor:
    if all(level.tangent_of(each) is None for each in inputs):
        return op(inputs, *rest)
    return level.set_own(op(inputs, *rest), op(list(map(level.tangent_or_zeros, inputs)), *rest))

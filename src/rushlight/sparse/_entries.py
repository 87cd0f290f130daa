"""A sparse tensor is a wrapper over a pattern and its values. This joins those to autograd.

Most operations are `assemble(pattern, f(values))` of what `open_up` gives, so they need no
derivative of their own. Their gradients exist only at the entries, and are sparse. Those that only
scale or move elements use `linear`, which lets a gradient for the absent elements through too.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import rushlight as torch

from .. import _C
from .._C import Tensor, _Primitive
from .._dispatch.handlers import TRANSFORM
from ..autograd.function import Function
from ._patterns import (
    COO,
    CSR,
    Coordinates,
    Pattern,
    add_up,
    are_same,
    arrange,
    is_increasing,
    keys_of,
    merge,
)

_Rule = TypeVar("_Rule", bound=Callable[..., Any])
_Map = Callable[[Tensor], Tensor]

# By the name of a primitive, or else its kind. A rule gets the primitive, and all but `out`.
RULES: dict[str, Callable[..., Any]] = {}


def rule(names: str) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def unsupported(name: str, reason: str = "") -> NotImplementedError:
    return NotImplementedError(
        f"{name} is not implemented for sparse tensors{reason}; call to_dense() first"
    )


class Entries:
    """The payload. `values` has no history, and a row for each entry of the whole batch."""

    __slots__ = ("pattern", "values")

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        self.pattern, self.values = pattern, values

    @property
    def layout(self) -> torch.layout:
        return self.pattern.layout

    @property
    def is_sparse(self) -> bool:
        return self.pattern.layout is COO

    @property
    def is_sparse_csr(self) -> bool:
        return self.pattern.layout is CSR

    def parts(self) -> dict[str, Tensor]:
        """The indices and values, as they are printed and saved."""
        return self.pattern.parts() | {"values": in_batches(self.pattern, self.values)}

    def dispatch(self, op: _Primitive, *args: Any) -> Any:
        if "out" in op.positions:
            args, out = args[:-1], args[-1]
            if out is not None:
                return _deliver(op.name, op(*args, None), out)
        if found := RULES.get(op.name) or (not op.mutates and RULES.get(op.kind)):
            return found(op, *args)
        if op.functional is not None:
            return in_place(op, *args)
        raise unsupported(op.name)


primitive_named = functools.cache(_C._primitive)


def call(op: _Primitive, *args: Any) -> Any:
    """`op` on the arguments that its rule was given."""
    return op(*args, None) if "out" in op.positions else op(*args)


def is_sparse(value: object) -> bool:
    return isinstance(value, Tensor) and type(value._payload) is Entries


def pattern_of(tensor: Tensor) -> Pattern:
    return tensor._payload.pattern


def in_batches(pattern: Pattern, values: Tensor) -> Tensor:
    return values.unflatten(0, (*pattern.batch, pattern.count)) if pattern.batch else values


def wrap(pattern: Pattern, values: Tensor) -> Tensor:
    """A sparse tensor with no history."""
    shape = (*pattern.shape, *values.shape[1:])
    entries = Entries(pattern, values.detach())
    return _C._make_wrapper(Tensor, shape, (0,) * len(shape), 0, values.dtype, entries, False)


def empty(layout: torch.layout, shape: Sequence[int], dims: int, dtype: torch.dtype) -> Tensor:
    """A tensor with no entries, whose first `dims` dimensions are not dense."""
    places = torch.zeros(dims, 0, dtype=torch.int64)
    values = torch.zeros(0, *shape[dims:], dtype=dtype)
    return wrap(*arrange(layout, places, tuple(shape[:dims]), values))


def is_transformed() -> bool:
    return any(getattr(handler, "rank", TRANSFORM) == TRANSFORM for handler in _C._handlers())


def is_followed(*tensors: Tensor) -> bool:
    """Whether autograd or a transform has to see a step from these tensors."""
    if _C.is_grad_enabled():
        for tensor in tensors:
            if tensor.requires_grad:
                return True
    return bool(_C._handlers()) and is_transformed()


def needs_only_entries(tensor: Tensor) -> bool:
    """Whether the tensor's history would drop the gradient of its absent elements anyway."""
    return getattr(tensor.grad_fn, "needs_only_entries", False)


class SparseFunction(Function):
    @staticmethod
    def vmap(*args: Any) -> Any:
        raise NotImplementedError(
            "the values of a sparse tensor, and their gradients, cannot vary under vmap or forward "
            "mode; dense operands can"
        )

    jvp = vmap


class SparseFromValues(SparseFunction):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor) -> Tensor:
        ctx.pattern, ctx.needs_only_entries = pattern, True
        return wrap(pattern, values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, read(grad, ctx.pattern)


class Values(SparseFunction):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        ctx.pattern = pattern_of(tensor)
        return tensor._payload.values.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return assemble(ctx.pattern, grad.to_dense())


class SparseLinearMap(SparseFunction):
    @staticmethod
    def forward(
        ctx: Any, make: Callable[[], Tensor], pullbacks: Sequence[_Map], *sources: Tensor
    ) -> Tensor:
        ctx.pullbacks, ctx.dtypes = pullbacks, [source.dtype for source in sources]
        ctx.needs_only_entries = all(needs_only_entries(s) for s in sources if s.requires_grad)
        return make()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        each = zip(ctx.pullbacks, ctx.dtypes, ctx.needs_input_grad[2:], strict=True)
        return (
            None,
            None,
            *(pull(grad).to(dtype) if needed else None for pull, dtype, needed in each),
        )


def assemble(pattern: Pattern, values: Tensor) -> Tensor:
    """A sparse tensor that shares `values`, and passes its gradient on to them."""
    if is_followed(values):
        return SparseFromValues.apply(pattern, values)
    return wrap(pattern, values)


def linear(make: Callable[[], Tensor], sources: Sequence[Tensor], *pullbacks: _Map) -> Tensor:
    """The new tensor `make()`. A pullback maps its gradient, dense or sparse, to one source's."""
    return SparseLinearMap.apply(make, pullbacks, *sources) if is_followed(*sources) else make()


def unchanged(grad: Tensor) -> Tensor:
    return grad


def open_up(tensor: Tensor, distinct: bool = False) -> tuple[Pattern, Tensor]:
    """The pattern, and values that have the tensor's history. `distinct` asks for no repeats."""
    # The gradient at a repeated place would be counted once for each repeat.
    if not is_followed(tensor):
        entries = (coalesced(tensor) if distinct else tensor)._payload
        return entries.pattern, entries.values
    tensor = coalesced(tensor)
    return pattern_of(tensor), Values.apply(tensor)


def rearranged(tensor: Tensor, layout: torch.layout) -> Tensor:
    """A coalesced copy in `layout`."""
    pattern, values, own = pattern_of(tensor), tensor._payload.values, tensor.layout

    def make() -> Tensor:
        made, moved = arrange(layout, pattern.places(), pattern.shape, values)
        return wrap(made.clone(), moved.clone()) if moved is values else wrap(made, moved)

    return linear(make, [tensor], lambda grad: in_layout(grad, own) if is_sparse(grad) else grad)


def in_layout(tensor: Tensor, layout: torch.layout) -> Tensor:
    return tensor if tensor.layout is layout else rearranged(tensor, layout)


def coalesced(tensor: Tensor) -> Tensor:
    return tensor if pattern_of(tensor).is_coalesced else rearranged(tensor, COO)


def with_sparse_dims(tensor: Tensor, dims: int) -> Tensor:
    """The same elements, of which all but the first `dims` dimensions are dense."""
    have = len(pattern_of(tensor).shape)
    if dims == have:
        return tensor
    pattern, values = open_up(tensor)
    places, shape = pattern.places(), tensor.shape
    if dims > have:
        inner = torch.ones(shape[have:dims], dtype=torch.bool).nonzero().t()
        outer = places.repeat_interleave(inner.size(1), 1)
        places = torch.cat([outer, inner.repeat(1, len(values))])
        return assemble(Coordinates(places, shape[:dims]), values.flatten(0, dims - have))
    kept, groups = merge(places[:dims], shape[:dims])
    rows = torch.arange(len(values)) if groups is None else groups
    blocks = values.new_zeros(kept.size(1), *shape[dims:])
    blocks = blocks.index_put((rows, *places[dims:]), values, accumulate=True)
    return assemble(Coordinates(kept, shape[:dims], True), blocks)


def find(tensor: Tensor, pattern: Pattern) -> tuple[Tensor, Tensor]:
    """Which entries of `pattern` a sparse tensor has too, and its values there."""
    own, values = open_up(with_sparse_dims(tensor, len(pattern.shape)))
    held, wanted = keys_of(own.places(), own.shape), keys_of(pattern.places(), own.shape)
    if not is_increasing(held):
        held, groups = held.unique(return_inverse=True)
        values = add_up(values, groups, len(held))
    if len(held) == 0:
        return held, values
    positions = torch.searchsorted(held, wanted).clamp_(max=len(held) - 1)
    hits = (held[positions] == wanted).nonzero().flatten()
    return hits, values[positions[hits]]


def read(tensor: Tensor, pattern: Pattern) -> Tensor:
    """The elements at each place. A dense tensor is broadcast along sparse dimensions of size 1."""
    if is_sparse(tensor):
        if pattern.is_coalesced and are_same(pattern_of(tensor), pattern):
            return open_up(tensor)[1]
        hits, values = find(tensor, pattern)
        count = math.prod(pattern.batch) * pattern.count
        return values.new_zeros(count, *values.shape[1:]).index_copy(0, hits, values)
    if not pattern.shape:
        return tensor.expand(pattern.count, *tensor.shape).clone()
    sizes = zip(pattern.places(), tensor.shape, strict=False)
    return tensor[tuple(torch.zeros_like(index) if size == 1 else index for index, size in sizes)]


def add_into(dense: Tensor, pattern: Pattern, values: Tensor, alpha: Any = 1) -> Tensor:
    """Add the entries to a dense tensor of their shape, in place."""
    places = pattern.places()
    if len(places) == 1:
        return dense.index_add_(0, places[0], values, alpha=alpha)
    if len(places) == 0:
        return dense.add_(values.sum(0, dtype=values.dtype), alpha=alpha)
    scaled = values if alpha == 1 else values * alpha
    return dense.index_put_(tuple(places), scaled, accumulate=True)


def _store(target: Tensor, source: Tensor, keeps_memory: bool) -> None:
    old, new = target._payload, source._payload
    if (target.shape, target.layout) != (source.shape, source.layout):
        target.data = source
    elif keeps_memory and are_same(old.pattern, new.pattern) and old.values.is_contiguous():
        old.values.copy_(new.values)
        old.pattern.is_coalesced |= new.pattern.is_coalesced
    else:
        old.pattern, old.values = new.pattern, new.values


class SparseCopy(SparseFunction):
    @staticmethod
    def forward(ctx: Any, target: Tensor, source: Tensor) -> Tensor:
        _store(target, source, keeps_memory=False)
        ctx.mark_dirty(target)
        return target

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, grad


def overwrite(name: str, target: Tensor, source: Tensor) -> Tensor:
    """Give a sparse tensor the entries of `source`, which nothing else may use afterwards."""
    if not torch.can_cast(source.dtype, target.dtype):
        raise RuntimeError(
            f"{name}: result type {source.dtype} can't be cast to the output type {target.dtype}"
        )
    source = source.to(target.dtype)
    if not is_followed(target, source):
        _store(target, source, keeps_memory=True)
        _C._increment_version(target)
        return target
    if target.requires_grad and target.is_leaf and _C.is_grad_enabled():
        raise RuntimeError(f"{name}: a leaf Variable that requires grad cannot be written in place")
    return SparseCopy.apply(target, source)


def in_place(op: _Primitive, target: Tensor, *others: Any) -> Tensor:
    # The operation may save its input for backward, and that is about to be overwritten.
    source = target.clone() if is_followed(target, *filter(torch.is_tensor, others)) else target
    result = call(primitive_named(op.functional), source, *others)
    if result.shape != target.shape or (is_sparse(target) and not is_sparse(result)):
        raise RuntimeError(
            f"{op.name}: a {result.layout} result of shape {list(result.shape)} cannot be written "
            f"to a {target.layout} tensor of shape {list(target.shape)}"
        )
    if is_sparse(target):
        return overwrite(op.name, target, in_layout(result, target.layout))
    return _C._deliver_in_place(result.to_dense(), target, op.name)


def _deliver(name: str, result: Tensor, out: Tensor) -> Tensor:
    if is_sparse(result) != is_sparse(out):
        raise RuntimeError(f"{name}: out is {out.layout}, and the result is {result.layout}")
    if not is_sparse(out):
        return _C._deliver(result, out, name, "casts")
    if _C.is_grad_enabled() and (result.requires_grad or out.requires_grad):
        raise RuntimeError(f"{name}: out= does not support automatic differentiation")
    return overwrite(name, out, in_layout(result, out.layout))

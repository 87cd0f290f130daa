"""Sums, norms and softmax over the entries of a sparse tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor, _Primitive
from .._core.define import submodule_composite
from ._entries import (
    assemble,
    call,
    is_sparse,
    linear,
    needs_only_entries,
    open_up,
    rule,
    unsupported,
)
from ._patterns import COO, add_up, arrange, merge
from ._shaping import wrap_dim

_Dims = int | Sequence[int] | None


def _check_sparse(name: str, tensor: Tensor) -> None:
    if not is_sparse(tensor):
        raise NotImplementedError(f"sparse.{name} takes a sparse tensor, not a {tensor.layout} one")


def _reduced_dims(tensor: Tensor, dim: _Dims) -> list[int]:
    given = [dim] if isinstance(dim, int) else dim or range(tensor.dim())
    dims = sorted(wrap_dim(each, tensor.dim()) for each in given)
    if len(set(dims)) != len(dims):
        raise RuntimeError(f"a dimension appears multiple times in {list(given)}")
    return dims[: tensor.dim()]


def _total(tensor: Tensor, dims: list[int], dtype: torch.dtype | None) -> Tensor:
    pattern, values = open_up(tensor, distinct=tensor.dtype is torch.bool)
    shape, dtype = pattern.shape, dtype or values.new_zeros(0).sum().dtype
    values = values.to(dtype).to(torch.float32 if dtype in (torch.half, torch.bfloat16) else dtype)
    if inner := [dim - len(shape) + 1 for dim in dims if dim >= len(shape)]:
        values = values.sum(inner, dtype=values.dtype)
    if not (kept := [dim for dim in range(len(shape)) if dim not in dims]):
        return values.sum(0, dtype=values.dtype).to(dtype)
    sizes = tuple(shape[dim] for dim in kept)
    pattern, totals = arrange(COO, pattern.places()[kept], sizes, values)
    return assemble(pattern, totals.to(dtype, copy=totals is values))


@submodule_composite()
def sum(input: Tensor, dim: _Dims = None, dtype: torch.dtype | None = None) -> Tensor:
    """The sum along `dim`, dense if no sparse dimension is left. Its gradient is sparse."""
    _check_sparse("sum", input)
    return _total(input, _reduced_dims(input, dim), dtype)


@rule("sum")
def _sum(op: _Primitive, tensor: Tensor, dim: _Dims, keepdim: bool, dtype: Any) -> Tensor:
    dims, shape = _reduced_dims(tensor, dim), tensor.shape
    if dim is None and not keepdim and not needs_only_entries(tensor):
        return linear(lambda: _total(tensor, dims, dtype), [tensor], lambda g: g.expand(shape))
    result = _total(tensor, dims, dtype)
    for each in dims if keepdim else ():
        result = result.unsqueeze(each)
    return result.to_sparse(layout=tensor.layout) if keepdim and not tensor.is_sparse else result


@rule("any count_nonzero norm linalg_vector_norm")
def _of_all_values(op: _Primitive, tensor: Tensor, *args: Any) -> Tensor:
    """Reductions over every element, to which zeros add nothing."""
    options: dict[str, Any] = dict(zip(op.positions, (tensor, *args), strict=False))
    order = options.get("p", options.get("ord"))
    is_whole = len(_reduced_dims(tensor, options["dim"])) == tensor.dim()
    if (
        not is_whole
        or options.get("keepdim")
        or not (order in (None, "fro") or (order != "nuc" and order >= 0))
    ):
        raise unsupported(op.name, " with these arguments")
    values = open_up(tensor, distinct=True)[1].flatten()
    options |= {"dim": None, op.parameters[0].name: torch.cat([values, values.new_zeros(1)])}
    return call(op, *options.values())


def _normalised(name: str, tensor: Tensor, dim: int, dtype: torch.dtype | None) -> Tensor:
    _check_sparse(name, tensor)
    dim = wrap_dim(dim, tensor.dim())
    pattern, values = open_up(tensor.to(dtype=dtype), distinct=True)
    places, shape = pattern.places(), pattern.shape
    if not values.is_floating_point():
        raise NotImplementedError(f"sparse.{name} is not implemented for {values.dtype}")
    if dim >= len(shape):
        return assemble(
            pattern.clone(), getattr(values[..., None], name)(dim - len(shape) + 1)[..., 0]
        )
    others = [each for each in range(len(shape)) if each != dim]
    lines, groups = merge(places[others], [shape[each] for each in others])
    groups = torch.arange(len(values)) if groups is None else groups
    wide = values.to(torch.promote_types(values.dtype, torch.float32))
    spread = groups.view(-1, *[1] * (wide.dim() - 1)).expand_as(wide)
    peaks = wide.new_zeros(lines.size(1), *wide.shape[1:])
    shifted = (
        wide - peaks.scatter_reduce_(0, spread, wide.detach(), "amax", include_self=False)[groups]
    )
    powers = shifted.exp()
    totals = add_up(powers, groups, len(peaks))
    result = powers / totals[groups] if name == "softmax" else shifted - totals.log()[groups]
    return assemble(pattern.clone(), result.to(values.dtype))


@submodule_composite()
def softmax(input: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    """The softmax of the entries along `dim`. Absent elements count as minus infinity."""
    return _normalised("softmax", input, dim, dtype)


@submodule_composite()
def log_softmax(input: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    """The logarithm of `softmax`, at the entries."""
    return _normalised("log_softmax", input, dim, dtype)

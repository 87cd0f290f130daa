"""Mapping a function over a dimension, one call for each index."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import rushlight as torch

from .. import _C
from .._C import Tensor
from ..utils._pytree import TreeSpec, _broadcast_to_and_flatten, tree_flatten

Function = Callable[..., Any]


def check_randomness(randomness: str) -> None:
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(f"randomness must be 'error', 'different' or 'same', not {randomness!r}")


def check_chunk_size(chunk_size: int | None) -> None:
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"chunk_size should be None or greater than 0, not {chunk_size}")


def has_drawn_since(rng_state: Tensor) -> bool:
    return not _C.equal(rng_state, _C.default_generator.get_state())


def _is_one_dim_each(in_dims: Any, count: int) -> bool:
    return (
        type(in_dims) is tuple
        and len(in_dims) == count
        and {*map(type, in_dims)} <= {int, type(None)}
    )


def _batch_size(leaves: list[Any], dims: list[Any]) -> int:
    sizes = set()
    for leaf, dim in zip(leaves, dims, strict=True):
        if dim is None:
            continue
        if not isinstance(dim, int) or not isinstance(leaf, Tensor):
            raise ValueError(f"vmap: got in_dim={dim!r} for an input of type {type(leaf).__name__}")
        if not -leaf.ndim <= dim < leaf.ndim:
            raise ValueError(f"vmap: got in_dim={dim} for a tensor of shape {list(leaf.shape)}")
        sizes.add(leaf.shape[dim])
    if not sizes:
        raise ValueError("vmap: expected at least one Tensor to map over")
    if len(sizes) > 1:
        raise ValueError(
            f"vmap: the mapped dimensions must have the same size, not {sorted(sizes)}"
        )
    return sizes.pop()


def _samples(leaf: Any, dim: int | None, size: int) -> Any:
    if dim is None:
        return [leaf] * max(size, 1)
    # An empty batch is run on zeros, for the shapes of the results.
    slices = leaf.unbind(dim) if size else [leaf.sum(dim, dtype=leaf.dtype)]
    _C._allow_writes(slices)
    return slices


def _join(values: tuple[Any, ...], dim: int | None, size: int) -> Any:
    first = values[0]
    if dim is None:
        if isinstance(first, Tensor) and not all(
            value.shape == first.shape and torch.allclose(value, first, 0, 0, True)
            for value in values
            if value is not first
        ):
            raise ValueError("vmap: out_dim is None for an output that differs over the batch")
        return first
    if not isinstance(dim, int):
        raise ValueError(f"vmap: out_dims must hold ints and None, not {dim!r}")
    if not isinstance(first, Tensor):
        raise ValueError(f"vmap: the function must only return Tensors, got {type(first).__name__}")
    stacked = torch.stack(values, dim)
    return stacked if size else stacked.narrow(dim, 0, 0)


def vmap(
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Function:
    """A function that calls `func` on each slice along `in_dims`, and stacks along `out_dims`.

    A dimension of None leaves that value whole, and so do keywords. `randomness` says whether draws
    from the default generator are an error, or are "same" or "different" for each slice. One slice
    runs at a time, which is within any `chunk_size`.
    """
    check_randomness(randomness)
    check_chunk_size(chunk_size)

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, spec = tree_flatten(args)
        is_flat = all(map(TreeSpec.is_leaf, spec.children_specs))
        dims: list[Any] | None
        if isinstance(in_dims, int):
            dims = [in_dims] * len(leaves)
        elif is_flat and _is_one_dim_each(in_dims, len(args)):
            dims = list(in_dims)
        else:
            dims = _broadcast_to_and_flatten(in_dims, spec)
        if dims is None:
            raise ValueError(f"vmap: in_dims={in_dims} is not compatible with the inputs, {spec}")
        size = _batch_size(leaves, dims)
        rng_state = None if randomness == "different" else torch.get_rng_state()
        results: list[Any] = []
        for sample in zip(*map(_samples, leaves, dims, [size] * len(dims)), strict=True):
            if rng_state is not None and randomness == "same":
                torch.set_rng_state(rng_state)
            results.append(func(*(sample if is_flat else spec.unflatten(sample)), **kwargs))
        if rng_state is not None and randomness == "error" and has_drawn_since(rng_state):
            raise RuntimeError(
                "vmap: called random operation while in randomness error mode; pass "
                "randomness='same' or 'different'"
            )
        out_spec = tree_flatten(results[0])[1]
        if out_spec.is_leaf():
            columns: Any = [results]
            is_single = isinstance(out_dims, tuple) and len(out_dims) == 1
            places = _broadcast_to_and_flatten(out_dims[0] if is_single else out_dims, out_spec)
        else:
            columns = zip(*map(out_spec.flatten_up_to, results), strict=True)
            places = _broadcast_to_and_flatten(out_dims, out_spec)
        if places is None:
            raise ValueError(
                f"vmap: out_dims={out_dims} is not compatible with the outputs, {out_spec}"
            )
        return out_spec.unflatten(map(_join, columns, places, [size] * len(places)))

    return mapped

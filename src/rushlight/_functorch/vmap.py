"""`vmap` as three steps, which a library replaces to map over a container of its own."""

from __future__ import annotations

import functools
import threading
from typing import Any

from .. import _C
from .._C import Tensor
from .._dispatch.batching.level import BatchLevel
from ..func import _vmap
from ..func._arguments import Function
from ..utils._pytree import TreeSpec, tree_structure
from ._levels import _add_batch_dim, _remove_batch_dim, maybe_get_level, number_of


def _get_name(func: Function) -> str:
    return getattr(func, "__name__", None) or repr(func)


def _maybe_remove_batch_dim(
    name: str, batched_output: Any, vmap_level: int, batch_size: int, out_dim: int | None
) -> Any:
    is_tensor = isinstance(batched_output, Tensor)
    if out_dim is None:
        if is_tensor and maybe_get_level(batched_output) == vmap_level:
            raise ValueError(f"vmap({name}): out_dim is None for an output that is batched")
        return batched_output
    if not is_tensor:
        raise ValueError(f"vmap({name}): must only return Tensors, got {type(batched_output)}")
    return _remove_batch_dim(batched_output, vmap_level, batch_size, out_dim)


def _process_batched_inputs(
    in_dims: Any, args: tuple[Any, ...], func: Function
) -> tuple[int, list[Any], list[Any], TreeSpec]:
    """The size of the batch, and the dimensions, leaves and spec of the arguments."""
    leaves, dims, spec = _vmap.flat_inputs(args, in_dims)
    size = _vmap.batch_size(leaves, dims)
    return size, list(dims), list(leaves), spec or tree_structure(args, lambda x: x is not args)


def _create_batched_inputs(
    flat_in_dims: list[Any], flat_args: list[Any], vmap_level: int, args_spec: TreeSpec
) -> Any:
    """The arguments that the function sees."""
    pairs = zip(flat_args, flat_in_dims, strict=True)
    return args_spec.unflatten(
        x if d is None else _add_batch_dim(x, d, vmap_level) for x, d in pairs
    )


def _unwrap_batched(
    batched_outputs: Any, out_dims: Any, vmap_level: int, batch_size: int, func: Function
) -> Any:
    """What the mapped function returns."""
    outputs, places, spec = _vmap.flat_outputs(batched_outputs, out_dims)
    return spec.unflatten(
        _maybe_remove_batch_dim(_get_name(func), output, vmap_level, batch_size, place)
        for output, place in zip(outputs, places, strict=True)
    )


@functools.lru_cache(maxsize=64)
def _lasting_level(size: int, randomness: str, depth: int, thread: int) -> BatchLevel:
    """A container may keep its batched form by the level's number, and use it in a later call."""
    return BatchLevel(size, randomness)


class _Steps:
    """Looks each step up when it is needed."""

    _own = _process_batched_inputs, _create_batched_inputs, _unwrap_batched

    def are_replaced(self) -> bool:
        return self._own != (_process_batched_inputs, _create_batched_inputs, _unwrap_batched)

    def read(self, in_dims: Any, args: tuple[Any, ...], func: Function) -> Any:
        return _process_batched_inputs(in_dims, args, func)

    def run(self, func: Function, inputs: Any, kwargs: Any, out_dims: Any, randomness: str) -> Any:
        size, dims, leaves, spec = inputs
        with _lasting_level(size, randomness, len(_C._handlers()), threading.get_ident()) as level:
            number = number_of(level)
            result = func(*_create_batched_inputs(dims, leaves, number, spec), **kwargs)
            return _unwrap_batched(result, out_dims, number, size, func)


_vmap.replaceable_steps = _Steps()

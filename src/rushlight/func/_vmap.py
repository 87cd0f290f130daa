"""Running a function of one sample on a whole batch at once."""

from __future__ import annotations

import functools
from typing import Any

from .. import _C
from .._C import Tensor
from .._dispatch.batching.level import BatchLevel
from ..utils._pytree import _LEAF, TreeSpec, _broadcast_to_and_flatten, tree_flatten
from ._arguments import Function, check_chunk_size, check_randomness, rebuilt

# Set once `_functorch.vmap` has been imported.
replaceable_steps: Any = None


def flat_inputs(args: tuple[Any, ...], in_dims: Any) -> tuple[Any, Any, TreeSpec | None]:
    """The leaves, the dimension of each, and their structure unless they are the arguments."""
    if type(in_dims) is int and {*map(type, args)} == {Tensor}:
        return args, [in_dims] * len(args), None
    if not isinstance(in_dims, int | tuple):
        raise ValueError(f"vmap: expected in_dims to be an int or a tuple, not {in_dims!r}")
    if type(in_dims) is tuple and len(in_dims) == len(args):
        pairs = zip(in_dims, args, strict=True)
        if all(dim is None or (type(dim) is int and isinstance(x, Tensor)) for dim, x in pairs):
            return args, in_dims, None
    leaves, spec = tree_flatten(args)
    dims = _broadcast_to_and_flatten(in_dims, spec)
    if dims is None:
        raise ValueError(f"vmap: in_dims={in_dims} is not compatible with the inputs, {spec}")
    return leaves, dims, spec


def flat_outputs(result: Any, out_dims: Any) -> tuple[Any, Any, TreeSpec]:
    if type(out_dims) is int and isinstance(result, Tensor):
        return [result], [out_dims], _LEAF
    leaves, spec = tree_flatten(result)
    is_single = spec.is_leaf() and isinstance(out_dims, tuple) and len(out_dims) == 1
    places = _broadcast_to_and_flatten(out_dims[0] if is_single else out_dims, spec)
    if places is None:
        raise ValueError(f"vmap: out_dims={out_dims} is not compatible with the outputs, {spec}")
    return leaves, places, spec


def batch_size(leaves: list[Any], dims: list[Any]) -> int:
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


def _batch_of(level: BatchLevel, value: Any, dim: int | None) -> Any:
    if dim is None:
        if level.holds(value):
            raise ValueError("vmap: out_dim is None for an output that is batched")
        return value
    if not isinstance(dim, int):
        raise ValueError(f"vmap: out_dims must hold ints and None, not {dim!r}")
    if not isinstance(value, Tensor):
        raise ValueError(f"vmap: the function must only return Tensors, got {type(value).__name__}")
    return level.batch_of(value).movedim(0, dim) if dim else level.batch_of(value)


def vmap(
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Function:
    """A function that maps `func` over `in_dims`, and puts the batch at `out_dims`.

    `func` runs once, or once for each `chunk_size` samples, on tensors that stand for all of them.
    A dimension of None leaves that value whole, and so do keywords. `randomness` says whether a
    draw is an error, or is the "same" or "different" for each sample.
    """
    check_randomness(randomness)
    check_chunk_size(chunk_size)

    def run(leaves: Any, dims: Any, spec: TreeSpec | None, size: int, kwargs: Any) -> Any:
        level, samples = BatchLevel(size, randomness), list(leaves)
        for index, dim in enumerate(dims):
            if dim is not None:
                samples[index] = level.wrap(leaves[index].movedim(dim, 0) if dim else leaves[index])
        with level:
            result = func(*(samples if spec is None else spec.unflatten(samples)), **kwargs)
        outputs, places, out_spec = flat_outputs(result, out_dims)
        return list(map(_batch_of, [level] * len(places), outputs, places)), places, out_spec

    def run_steps(leaves: Any, dims: Any, spec: TreeSpec | None, size: int, kwargs: Any) -> Any:
        result = replaceable_steps.run(
            func, (size, dims, leaves, spec), kwargs, out_dims, randomness
        )
        return flat_outputs(result, out_dims)

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        if replaceable_steps and replaceable_steps.are_replaced():
            size, dims, leaves, spec = inputs = replaceable_steps.read(in_dims, args, func)
            if chunk_size is None or chunk_size >= size:
                return replaceable_steps.run(func, inputs, kwargs, out_dims, randomness)
            return in_chunks(run_steps, leaves, dims, spec, size, kwargs)
        leaves, dims, spec = flat_inputs(args, in_dims)
        size = batch_size(leaves, dims)
        if chunk_size is None or chunk_size >= size:
            outputs, _, out_spec = run(leaves, dims, spec, size, kwargs)
            return rebuilt(outputs, out_spec)
        return in_chunks(run, leaves, dims, spec, size, kwargs)

    def in_chunks(run: Function, leaves: Any, dims: Any, spec: Any, size: int, kwargs: Any) -> Any:
        assert chunk_size is not None
        state, chunks = _C.default_generator.get_state(), []
        for start in range(0, size, chunk_size):
            if randomness == "same":
                _C.default_generator.set_state(state)
            count = min(chunk_size, size - start)
            parts = [
                x if d is None else x.narrow(d, start, count)
                for x, d in zip(leaves, dims, strict=True)
            ]
            outputs, places, out_spec = run(parts, dims, spec, count, kwargs)
            chunks.append(outputs)
        columns = zip(zip(*chunks, strict=True), places, strict=True)
        return rebuilt([x[0] if d is None else _C.cat(x, d) for x, d in columns], out_spec)

    return mapped

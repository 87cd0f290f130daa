"""Reading the arguments that the transforms share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._C import Tensor
from ..utils._pytree import _LEAF, TreeSpec, tree_flatten

Function = Callable[..., Any]
Positions = int | tuple[int, ...]


def check_randomness(randomness: str) -> None:
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(f"randomness must be 'error', 'different' or 'same', not {randomness!r}")


def check_chunk_size(chunk_size: int | None) -> None:
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"chunk_size should be None or greater than 0, not {chunk_size}")


def check_real(caller: str, tensors: Sequence[Tensor]) -> None:
    for tensor in tensors:
        if tensor.is_complex():
            raise RuntimeError(f"{caller}: Expected real tensors, got {tensor.dtype}")


def split_aux(caller: str, result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple) or len(result) != 2:
        raise RuntimeError(f"{caller}: with has_aux, the function must return (output, aux)")
    return result


@functools.lru_cache(maxsize=16)
def _tuple_spec(length: int) -> TreeSpec:
    return TreeSpec(tuple, None, [_LEAF] * length)


def flat_tensors(tree: Any, caller: str, what: str) -> tuple[list[Tensor], TreeSpec]:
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


def matching(tree: Any, like: list[Tensor], spec: TreeSpec, caller: str) -> list[Tensor]:
    vectors, found = flat_tensors(tree, caller, "vectors")
    if found is not spec and found != spec:
        raise RuntimeError(f"{caller}: expected the structure {spec}, but got {found}")
    for index, vector in enumerate(vectors):
        if vector.shape != like[index].shape:
            raise RuntimeError(
                f"{caller}: expected shape {list(like[index].shape)}, but got {list(vector.shape)}"
            )
    return vectors


def rebuilt(leaves: Sequence[Any], spec: TreeSpec) -> Any:
    """`spec.unflatten`, which is slower for the commonest trees."""
    if spec is _LEAF:
        return leaves[0]
    return tuple(leaves) if spec is _tuple_spec(len(leaves)) else spec.unflatten(leaves)


def _positions(argnums: Positions, count: int) -> list[int]:
    wanted = argnums if isinstance(argnums, tuple) else (argnums,)
    if not wanted or not all(isinstance(i, int) and -count <= i < count for i in wanted):
        raise RuntimeError(f"argnums={argnums!r} does not name any of {count} positional inputs")
    positions = [i % count for i in wanted]
    if len(set(positions)) < len(positions):
        raise RuntimeError(f"argnums elements must be unique, got {argnums}")
    return positions


def choose(func: Function, argnums: Positions, args: Any, kwargs: Any) -> tuple[Function, Any]:
    """`func` as a function of the arguments that `argnums` picks, and those arguments."""
    if type(argnums) is int and 0 <= argnums < len(args):
        before, after = args[:argnums], args[argnums + 1 :]
        return lambda x: func(*before, x, *after, **kwargs), args[argnums]
    positions, several = _positions(argnums, len(args)), isinstance(argnums, tuple)

    def of_chosen(chosen: Any) -> Any:
        replaced = dict(zip(positions, chosen if several else [chosen], strict=True))
        return func(*(replaced.get(i, arg) for i, arg in enumerate(args)), **kwargs)

    chosen = tuple(args[i] for i in positions)
    return of_chosen, chosen if several else chosen[0]

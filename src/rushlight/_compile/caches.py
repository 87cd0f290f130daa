"""Calls of functions that `functools.lru_cache` has memoised.

A hit depends only on its entry, so a replay checks that the entry is still there.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from typing import Any

from .._C import Tensor
from .bytecode import Unrecordable
from .guards import Guards, is_constant

_MOST_ENTRIES = 4096


def _entries(wrapper: Any) -> tuple[dict[Any, Any], dict[int, Any]]:
    """The cache's dict, and each result by the id of its key. Only the collector is shown them."""
    referents = gc.get_referents(wrapper)
    # The wrapper's type, each link's key, result and type, the cache's dict, and the function.
    place = max(i for i, each in enumerate(referents) if each is wrapper.__wrapped__) - 1
    cache = referents[place]
    if type(cache) is not dict or len(cache) > _MOST_ENTRIES:
        raise Unrecordable(f"it calls {wrapper.__qualname__}, whose cache cannot be checked")
    if wrapper.cache_info().maxsize is None:
        return cache, {id(key): result for key, result in cache.items()}
    return cache, {id(referents[i]): referents[i + 1] for i in range(1, place, 3)}


def _has_identity(value: Any) -> bool:
    return type(value).__eq__ is object.__eq__


def _could_equal(stored: Any, given: Any) -> bool:
    if isinstance(stored, tuple) and isinstance(given, tuple):
        return len(stored) == len(given) and all(map(_could_equal, stored, given))
    if is_constant(stored) and is_constant(given):
        return stored is given or bool(stored == given)
    return stored is given or not (
        is_constant(stored) or _has_identity(stored) or type(stored) is tuple
    )


def _could_be_key(key: Any, args: tuple[Any, ...]) -> bool:
    # Names of keywords, and types, may lie between the arguments.
    parts = iter(key if type(key) is tuple else (key,))
    return all(any(_could_equal(part, each) for part in parts) for each in args)


def _objects_in(values: tuple[Any, ...]) -> Iterator[Any]:
    for each in values:
        if type(each) is tuple:
            yield from _objects_in(each)
        elif not is_constant(each):
            yield each


def guard_hit(guards: Guards, wrapper: Any, args: tuple[Any, ...]) -> None:
    """Guard every entry that could answer for these arguments, keywords' values included."""
    for each in _objects_in(args):
        if isinstance(each, Tensor) or not (_has_identity(each) and guards.is_known(each)):
            raise Unrecordable(
                f"it gives a {type(each).__name__} to the cached {wrapper.__qualname__}"
            )
        guards.pin(each)
    cache, results = _entries(wrapper)
    for key in [key for key in cache if _could_be_key(key, args)]:
        guards.entry(cache, key)
        guards.root(results[id(key)])

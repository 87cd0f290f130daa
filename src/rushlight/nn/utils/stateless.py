"""Calling a module with other tensors in place of its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..._C import Tensor
from ..modules.module import Module

__all__ = ["functional_call"]

_ABSENT = object()


def _with_tied_names(module: Module, given: dict[str, Any]) -> dict[str, Any]:
    """`given`, with each value also under every other name of the tensor that it replaces."""
    aliases: dict[int, list[str]] = {}
    for name, tensor in _named_tensors(module):
        aliases.setdefault(id(tensor), []).append(name)
    complete = dict(given)
    for names in aliases.values():
        values = {id(given[name]): given[name] for name in names if name in given}
        if len(values) > 1:
            raise ValueError(
                f"functional_call got multiple values for keys {names}, which are tied; consider "
                "tie_weights=False"
            )
        for value in values.values():
            complete.update(dict.fromkeys(names, value))
    return complete


def _named_tensors(module: Module) -> list[tuple[str, Tensor]]:
    return [
        *module.named_parameters(remove_duplicate=False),
        *module.named_buffers(remove_duplicate=False),
    ]


def _swap(module: Module, path: str, value: Any) -> Any:
    parent, _, name = path.rpartition(".")
    owner = module.get_submodule(parent)
    for members in (owner._parameters, owner._buffers):
        if name in members:
            old, members[name] = members[name], value
            return old
    old = getattr(owner, name, _ABSENT)
    if not (old is _ABSENT or old is None or isinstance(old, Tensor)):
        raise TypeError(f"attribute `{path}` is not an instance of Tensor: {type(old).__name__}")
    if value is _ABSENT:
        delattr(owner, name)
    else:
        object.__setattr__(owner, name, value)
    return old


@contextmanager
def _reparametrize_module(
    module: Module,
    parameters_and_buffers: dict[str, Any],
    tie_weights: bool = False,
    strict: bool = False,
) -> Iterator[None]:
    given = parameters_and_buffers
    values = _with_tied_names(module, given) if tie_weights else given
    if strict and (differing := values.keys() ^ dict(_named_tensors(module)).keys()):
        missing, unexpected = sorted(differing - values.keys()), sorted(differing & values.keys())
        raise RuntimeError(
            f"functional_call: Missing key(s) {missing}, Unexpected key(s) {unexpected}"
        )
    originals = {}
    try:
        for path, value in values.items():
            if value is not None and not isinstance(value, Tensor):
                raise TypeError(f"the value for `{path}` is a {type(value).__name__}, not a Tensor")
            originals[path] = _swap(module, path, value)
        yield
    finally:
        for path, original in reversed(originals.items()):
            # The module may have assigned a new buffer, which the caller then sees.
            latest = _swap(module, path, original)
            if path in given and latest is not given[path]:
                given[path] = latest


def functional_call(
    module: Module,
    parameters_and_buffers: dict[str, Any],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with these tensors, by dotted name, standing in for its own."""
    if not isinstance(args, tuple):
        args = () if args is None else (args,)
    with _reparametrize_module(module, parameters_and_buffers, tie_weights, strict):
        return module(*args, **(kwargs or {}))


_functional_call = functional_call

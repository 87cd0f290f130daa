"""Calling a module with other tensors in place of its own."""

from __future__ import annotations

from typing import Any

from ..._C import Tensor
from ..modules.module import Module

__all__ = ["functional_call"]

_ABSENT = object()


def _with_tied_names(owners: dict[str, Module], given: dict[str, Any]) -> dict[str, Any]:
    """`given`, with each value also under every other name of the tensor that it replaces."""
    aliases: dict[int, list[str]] = {}
    for path, owner in owners.items():
        for members in (owner._parameters, owner._buffers):
            for name, tensor in members.items():
                if tensor is not None:
                    aliases.setdefault(id(tensor), []).append(f"{path}.{name}" if path else name)
    complete = dict(given)
    for names in aliases.values():
        if len(names) == 1:
            continue
        values = {id(given[name]): given[name] for name in names if name in given}
        if len(values) > 1:
            raise ValueError(
                f"functional_call got multiple values for keys {names}, which are tied; consider "
                "tie_weights=False"
            )
        for value in values.values():
            complete.update(dict.fromkeys(names, value))
    return complete


def _check_same_names(module: Module, values: dict[str, Any]) -> None:
    own = dict(module.named_parameters(remove_duplicate=False)).keys()
    names = own | dict(module.named_buffers(remove_duplicate=False)).keys()
    if names != values.keys():
        missing, unexpected = sorted(names - values.keys()), sorted(values.keys() - names)
        raise RuntimeError(
            f"functional_call: Missing key(s) {missing}, Unexpected key(s) {unexpected}"
        )


def _swap(owner: Module, name: str, value: Any) -> Any:
    for members in (owner._parameters, owner._buffers):
        if name in members:
            old, members[name] = members[name], value
            return old
    old = getattr(owner, name, _ABSENT)
    if not (old is _ABSENT or old is None or isinstance(old, Tensor)):
        raise TypeError(f"attribute `{name}` is not an instance of Tensor: {type(old).__name__}")
    if value is _ABSENT:
        delattr(owner, name)
    else:
        object.__setattr__(owner, name, value)
    return old


class _reparametrize_module:
    """A block in which these tensors, by dotted name, stand in for the module's own."""

    def __init__(
        self,
        module: Module,
        parameters_and_buffers: dict[str, Any],
        tie_weights: bool = False,
        strict: bool = False,
    ) -> None:
        self.module, self.given = module, parameters_and_buffers
        self.tie_weights, self.strict = tie_weights, strict
        self.swapped: list[tuple[str, Module, str, Any]] = []

    def __enter__(self) -> None:
        module, values, owners = self.module, self.given, {}
        if self.tie_weights:
            owners = dict(module.named_modules(remove_duplicate=False))
            values = _with_tied_names(owners, values)
        if self.strict:
            _check_same_names(module, values)
        try:
            for path, value in values.items():
                if value is not None and not isinstance(value, Tensor):
                    kind = type(value).__name__
                    raise TypeError(f"the value for `{path}` is a {kind}, not a Tensor")
                parent, _, name = path.rpartition(".")
                owner = owners[parent] if parent in owners else module.get_submodule(parent)
                self.swapped.append((path, owner, name, _swap(owner, name, value)))
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        while self.swapped:
            path, owner, name, original = self.swapped.pop()
            # The module may have assigned a new buffer, which the caller then sees.
            latest = _swap(owner, name, original)
            if self.given.get(path, latest) is not latest:
                self.given[path] = latest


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

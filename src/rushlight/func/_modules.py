"""Modules as functions of their parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor
from ..nn.utils.stateless import _swap


def _merged(dicts: Any) -> dict[str, Tensor]:
    if isinstance(dicts, dict):
        return dicts
    if not isinstance(dicts, Sequence) or not all(isinstance(each, dict) for each in dicts):
        raise ValueError(
            f"functional_call: expected a dict or a sequence of dicts, not {type(dicts)}"
        )
    names = [name for each in dicts for name in each]
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise ValueError(f"functional_call: {repeated} appeared in multiple dictionaries")
    return {name: value for each in dicts for name, value in each.items()}


def _with_ties(own: dict[str, Tensor], given: dict[str, Tensor]) -> dict[str, Tensor]:
    """`given`, extended to every name under which the module holds the same tensor."""
    by_identity: dict[int, Tensor] = {}
    for name, value in given.items():
        if name in own and by_identity.setdefault(id(own[name]), value) is not value:
            raise ValueError(
                f"functional_call got different values for {name} and a name tied to it"
            )
    return {name: by_identity[id(x)] for name, x in own.items() if id(x) in by_identity} | given


def functional_call(
    module: Any,
    parameter_and_buffer_dicts: Any,
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with these tensors, by name, in place of its parameters and buffers.

    With `tie_weights`, names that share a tensor share its replacement. With `strict`, the names
    must be exactly the module's.
    """
    given = _merged(parameter_and_buffer_dicts)
    for name, value in given.items():
        if value is not None and not isinstance(value, Tensor):
            raise TypeError(f"functional_call: {name} is a {type(value).__name__}, not a Tensor")
    own = dict(module.named_parameters(remove_duplicate=False))
    own.update(module.named_buffers(remove_duplicate=False))
    values = _with_ties(own, given) if tie_weights else given
    if strict and values.keys() != own.keys():
        raise RuntimeError(
            f"functional_call: Unexpected key(s): {sorted(values.keys() - own.keys())}. "
            f"Missing key(s): {sorted(own.keys() - values.keys())}."
        )
    positional = () if args is None else args if isinstance(args, tuple) else (args,)
    originals, passed = [], set(map(id, values.values()))
    try:
        for name, value in values.items():
            originals.append((name, _swap(module, name, value)))
        return module(*positional, **(kwargs or {}))
    finally:
        # In reverse, since two names may lead to one slot of a shared submodule.
        for name, original in reversed(originals):
            last = _swap(module, name, original)
            # What the module assigned during the call is the caller's to keep.
            if name in given and last is not original and id(last) not in passed:
                given[name] = last


def stack_module_state(models: Sequence[Any]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like modules, each stacked into a new leaf, for `vmap`."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError(
            "stack_module_state: Expected at least one model, all of one class and training mode"
        )

    def stacked(tables: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        result = {}
        for name in tables[0]:
            tensors = [table[name] for table in tables]
            if len({tensor.requires_grad for tensor in tensors}) > 1:
                raise RuntimeError(f"stack_module_state: {name} requires grad in only some models")
            result[name] = torch.stack(tensors).detach().requires_grad_(tensors[0].requires_grad)
        return result

    return (
        stacked([dict(model.named_parameters()) for model in models]),
        stacked([dict(model.named_buffers()) for model in models]),
    )


def replace_all_batch_norm_modules_(root: Any) -> Any:
    """Make every batch norm in `root` keep no running statistics. Returns `root`."""
    for module in root.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm) and module.track_running_stats:
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root

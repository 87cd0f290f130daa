"""Modules as functions of their parameters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor
from ..nn.modules.batchnorm import _BatchNorm
from ..nn.modules.module import Module
from ..nn.utils import stateless


def _merged(dicts: Any) -> dict[str, Tensor]:
    if isinstance(dicts, dict):
        return dicts
    if not isinstance(dicts, Sequence) or not all(isinstance(each, dict) for each in dicts):
        raise ValueError(
            f"functional_call: expected a dict or a sequence of dicts, not {type(dicts)}"
        )
    names = [name for each in dicts for name in each]
    if len(set(names)) < len(names):
        repeated = sorted(name for name, count in Counter(names).items() if count > 1)
        raise ValueError(f"functional_call: {repeated} appeared in multiple dictionaries")
    return {name: value for each in dicts for name, value in each.items()}


def functional_call(
    module: Module,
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
    return stateless.functional_call(
        module, given, args, kwargs, tie_weights=tie_weights, strict=strict
    )


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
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


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Make every batch norm in `root` keep no running statistics. Returns `root`."""
    for module in root.modules():
        if isinstance(module, _BatchNorm) and module.track_running_stats:
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root

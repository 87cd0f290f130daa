"""A weight as a length `<name>_g` and a direction `<name>_v`, joined again before each call."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

from ..._C import Tensor
from ..modules.module import Module
from ..parameter import Parameter, is_lazy


def _lengths(weight: Tensor, dim: int) -> Tensor:
    """The norm of each slice along `dim`, or for -1 of the whole."""
    if dim == -1:
        return weight.norm()
    others = list(range(weight.dim()))
    del others[dim]
    return weight.norm(2, others, True) if others else weight.abs()


def _with_lengths(lengths: Tensor, direction: Tensor, dim: int) -> Tensor:
    # A slice of zeros, as pruning leaves, stays zero.
    norms = _lengths(direction, dim)
    return direction * (lengths / norms.masked_fill(norms == 0, 1))


def _find_hook(module: Module, kind: Any, name: str) -> int | None:
    hooks = module._forward_pre_hooks.items()
    return next((key for key, hook in hooks if isinstance(hook, kind) and hook.name == name), None)


def _weight_to_replace(module: Module, kind: type, name: str) -> Parameter:
    if _find_hook(module, kind, name) is not None:
        raise RuntimeError(
            f"Cannot register two {kind.__name__} hooks on the same parameter {name}"
        )
    weight = module._parameters[name]
    if weight is None or is_lazy(weight):
        raise ValueError(f"{kind.__name__} needs parameter '{name}' to have a value")
    return weight


def _take_hook(module: Module, kind: type, name: str) -> Any:
    if (key := _find_hook(module, kind, name)) is None:
        raise ValueError(f"{kind.__name__} of '{name}' not found in {type(module).__name__}")
    return module._forward_pre_hooks.pop(key)


class WeightNorm:
    """The forward pre-hook of `weight_norm`."""

    _computed_name = property(attrgetter("name"))

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    @staticmethod
    def apply(module: Module, name: str, dim: int | None) -> WeightNorm:
        """`weight_norm`, which returns the hook."""
        weight, hook = _weight_to_replace(module, WeightNorm, name).detach(), WeightNorm(name, dim)
        module.register_parameter(f"{name}_g", Parameter(_lengths(weight, hook.dim)))
        module.register_parameter(f"{name}_v", Parameter(weight))
        delattr(module, name)
        hook(module, ())
        module.register_forward_pre_hook(hook)
        return hook

    def remove(self, module: Module) -> None:
        """Make the weight one parameter again. The caller unregisters the hook."""
        weight = self.compute_weight(module)
        for suffix in ("", "_g", "_v"):
            delattr(module, self.name + suffix)
        setattr(module, self.name, Parameter(weight))

    def compute_weight(self, module: Module) -> Tensor:
        """The weight that the length and direction now give."""
        lengths, direction = getattr(module, f"{self.name}_g"), getattr(module, f"{self.name}_v")
        return _with_lengths(lengths, direction, self.dim)

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Learn a length for each slice along `dim`, or one for the whole if it is None."""
    WeightNorm.apply(module, name, dim)
    return module


def remove_weight_norm(module: Module, name: str = "weight") -> Module:
    """Make the weight one parameter again."""
    _take_hook(module, WeightNorm, name).remove(module)
    return module

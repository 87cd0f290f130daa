"""A weight divided by its largest singular value, estimated by power iteration at each call."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

import rushlight as torch

from ..._C import Tensor
from ..modules.module import Module
from ..parameter import Parameter
from .weight_norm import _take_hook, _weight_to_replace


def _output_dim(module: Module, dim: int | None) -> int:
    if dim is not None:
        return dim
    return 1 if getattr(module, "transposed", False) else 0


def _as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def _unit(vector: Tensor, eps: float) -> Tensor:
    return vector / vector.norm().clamp(min=eps)


def _random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    return [_unit(matrix.new_empty(size).normal_(), eps) for size in matrix.shape]


def _check_iterations(count: int) -> int:
    if count <= 0:
        raise ValueError(f"Expected n_power_iterations to be positive, but got {count}")
    return count


def _iterate(matrix: Tensor, first: Tensor, second: Tensor, count: int, eps: float) -> None:
    """Move two vectors towards the leading left and right singular vectors, in that order."""
    with torch.no_grad():
        for _ in range(count):
            first.copy_(_unit(matrix @ second, eps))
            second.copy_(_unit(matrix.mH @ first, eps))


def _singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    # Copies, since a second call before backward updates the vectors in place.
    return torch.vdot(u.clone(), matrix @ v.clone())


class SpectralNorm:
    """The forward pre-hook of `spectral_norm`."""

    _computed_name = property(attrgetter("name"))

    def __init__(
        self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        self.name, self.dim, self.eps = name, dim, eps
        self.n_power_iterations = _check_iterations(n_power_iterations)

    @staticmethod
    def apply(
        module: Module, name: str, n_power_iterations: int, dim: int, eps: float
    ) -> SpectralNorm:
        """`spectral_norm`, which returns the hook."""
        weight = _weight_to_replace(module, SpectralNorm, name)
        hook = SpectralNorm(name, n_power_iterations, dim, eps)
        u, v = _random_directions(_as_matrix(weight.detach(), hook.dim), eps)
        delattr(module, name)
        module.register_parameter(f"{name}_orig", weight)
        setattr(module, name, weight.data)
        module.register_buffer(f"{name}_u", u)
        module.register_buffer(f"{name}_v", v)
        module.register_forward_pre_hook(hook)
        module._register_state_dict_hook(SpectralNormStateDictHook(hook))
        module._register_load_state_dict_pre_hook(SpectralNormLoadStateDictPreHook(hook))
        return hook

    def remove(self, module: Module) -> None:
        """Make the weight an ordinary parameter again. The caller unregisters the hooks."""
        weight = self.compute_weight(module, do_power_iteration=False)
        for suffix in ("", "_orig", "_u", "_v"):
            delattr(module, self.name + suffix)
        module.register_parameter(self.name, Parameter(weight))

    def compute_weight(self, module: Module, do_power_iteration: bool) -> Tensor:
        """The normalised weight, after improving the estimate if asked."""
        weight, u, v = (getattr(module, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        matrix = _as_matrix(weight, self.dim)
        if do_power_iteration:
            _iterate(matrix.mH, v, u, self.n_power_iterations, self.eps)
        return weight / _singular_value(matrix, u, v)

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))


class SpectralNormStateDictHook:
    """Marks the state dict with the version that PyTorch needs to load it."""

    def __init__(self, fn: SpectralNorm) -> None:
        self.fn = fn

    def __call__(self, module: Module, state: Any, prefix: str, metadata: dict[str, Any]) -> None:
        metadata.setdefault("spectral_norm", {})[f"{self.fn.name}.version"] = 1


class SpectralNormLoadStateDictPreHook:
    """Explains a checkpoint from before the right singular vector was saved."""

    def __init__(self, fn: SpectralNorm) -> None:
        self.fn = fn

    def __call__(self, state: dict[str, Any], prefix: str, *reports: Any) -> None:
        key = prefix + self.fn.name
        if key in state and f"{key}_u" in state and f"{key}_v" not in state:
            reports[-1].append(f"{key}: spectral_norm's format without {key}_v is not supported")


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Module:
    """Keep the weight's spectral norm near one. `dim` indexes its outputs."""
    SpectralNorm.apply(module, name, n_power_iterations, _output_dim(module, dim), eps)
    return module


def remove_spectral_norm(module: Module, name: str = "weight") -> Module:
    """Make the weight an ordinary parameter, with its normalised value."""
    hook = _take_hook(module, SpectralNorm, name)
    hook.remove(module)
    for hooks in (module._state_dict_hooks, module._load_state_dict_pre_hooks):
        for key, entry in list(hooks.items()):
            if getattr(getattr(entry, "hook", entry), "fn", None) is hook:
                del hooks[key]
    return module

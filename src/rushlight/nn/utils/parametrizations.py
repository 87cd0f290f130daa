"""Constraints on a weight that hold by construction, whatever an optimizer does.

Each is a module for `register_parametrization`. The names of its buffers are keys of checkpoints.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from ..._C import Tensor
from ..modules.module import Module
from . import _orthonormal
from .parametrize import register_parametrization
from .spectral_norm import (
    _as_matrix,
    _check_iterations,
    _iterate,
    _output_dim,
    _random_directions,
    _singular_value,
    _unit,
)
from .weight_norm import _lengths, _with_lengths

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

# Enough for the estimate of a new layer's largest singular value to be usable in eval mode.
_WARM_UP_ITERATIONS = 15


def orthogonal(
    module: Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> Module:
    """Keep the columns of a tall matrix orthonormal, or the rows of a wide one.

    The maps are "matrix_exp", "cayley" and "householder", which is the default for a real matrix
    that is not square. With `use_trivialization` the map turns a fixed frame, so that every map can
    start from the present weight and take assignments.
    """
    constraint = _Orthogonal(
        _target(module, name), orthogonal_map, use_trivialization=use_trivialization
    )
    return register_parametrization(module, name, constraint, unsafe=True)


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Module:
    """Keep the weight's largest singular value near one. `dim` indexes the layer's outputs.

    Each read in training mode improves the estimate by `n_power_iterations`.
    """
    settings = n_power_iterations, _output_dim(module, dim), eps
    return register_parametrization(module, name, _SpectralNorm(_target(module, name), *settings))


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Learn a direction and a length for each slice along `dim`, or for the whole if it is None.

    Checkpoints that were made under `nn.utils.weight_norm` load too.
    """
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(partial(_rename_hook_style_keys, name))
    return module


def _target(module: Module, name: str) -> Tensor:
    found = getattr(module, name, None)
    if isinstance(found, Tensor):
        return found.detach()
    raise ValueError(f"{type(module).__name__} has no parameter or buffer named '{name}'")


def _rename_hook_style_keys(name: str, state: dict[str, Any], prefix: str, *_: Any) -> None:
    for suffix, original in ("_g", "original0"), ("_v", "original1"):
        if prefix + name + suffix in state:
            state[f"{prefix}parametrizations.{name}.{original}"] = state.pop(prefix + name + suffix)


class _Orthogonal(Module):
    """`base @ map(free)`, between two transpositions if the weight is wide."""

    def __init__(
        self, weight: Tensor, orthogonal_map: str | None, *, use_trivialization: bool = True
    ) -> None:
        super().__init__()
        self.shape = weight.shape
        if len(self.shape) < 2:
            raise ValueError(f"orthogonal expected a matrix or a batch, not {list(self.shape)}")
        # Reflections cost n * k**2 where the others cost n**3, but are written for real numbers.
        usable = [each for each in _orthonormal.MAPS if each != "householder"]
        if not weight.is_complex():
            usable.insert(0 if self.shape[-2] != self.shape[-1] else len(usable), "householder")
        self.orthogonal_map = usable[0] if orthogonal_map is None else orthogonal_map
        if self.orthogonal_map not in usable:
            raise ValueError(
                f"orthogonal_map for a {weight.dtype} weight is one of {usable}, "
                f"not {orthogonal_map!r}"
            )
        if use_trivialization:
            self.register_buffer("base", None)

    def _upright(self, matrix: Tensor) -> Tensor:
        return matrix if self.shape[-2] >= self.shape[-1] else matrix.mT

    def forward(self, free: Tensor) -> Tensor:
        columns = _orthonormal.MAPS[self.orthogonal_map](self._upright(free))
        frame = self._buffers.get("base")
        return self._upright(columns if frame is None else frame @ columns)

    def right_inverse(self, weight: Tensor) -> Tensor:
        if weight.shape != self.shape:
            raise ValueError(
                f"a weight of shape {list(weight.shape)} cannot replace one of {list(self.shape)}"
            )
        columns = self._upright(weight)
        if "base" in self._buffers:
            self.base = _orthonormal.frame_for(columns)
            return weight.new_zeros(self.shape) - _orthonormal.leading_identity(weight)
        if self.orthogonal_map == "householder":
            return self._upright(_orthonormal.reflections_for(columns))
        raise NotImplementedError(
            f"assigning to a weight under {self.orthogonal_map} needs use_trivialization=True"
        )


class _SpectralNorm(Module):
    """Divides by `u @ weight @ v`, where `_u` and `_v` follow the leading singular vectors."""

    def __init__(
        self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        super().__init__()
        self.n_power_iterations, self.eps = _check_iterations(n_power_iterations), eps
        self.dim = range(weight.dim())[dim]
        # A vector's one singular value is its length, which needs no estimate.
        if weight.dim() == 1:
            return
        matrix = _as_matrix(weight.detach(), self.dim)
        for name, start in zip(("_u", "_v"), _random_directions(matrix, eps), strict=True):
            self.register_buffer(name, start)
        _iterate(matrix, self._u, self._v, _WARM_UP_ITERATIONS, eps)

    def forward(self, weight: Tensor) -> Tensor:
        if "_u" not in self._buffers:
            return _unit(weight, self.eps)
        estimate = _as_matrix(weight, self.dim), self._u, self._v
        if self.training:
            _iterate(*estimate, self.n_power_iterations, self.eps)
        return weight / _singular_value(*estimate)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight


class _WeightNorm(Module):
    """Polar coordinates of each slice along `dim`. A `dim` of -1 stands for the whole."""

    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = dim if dim is not None else -1

    def forward(self, lengths: Tensor, directions: Tensor) -> Tensor:
        return _with_lengths(lengths, directions, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _lengths(weight, self.dim), weight

"""Ready-made parametrizations of a weight."""

from __future__ import annotations

from typing import Any

import rushlight as torch

from ..._C import Tensor
from .. import functional as F
from ..modules.module import Module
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


def _tensor_named(module: Module, name: str) -> Tensor:
    if not isinstance(tensor := getattr(module, name, None), Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer named '{name}'")
    return tensor


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _with_lengths(weight_g, weight_v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _lengths(weight, self.dim), weight


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Learn the weight as a direction, and a length for each slice along `dim`."""

    def accept_older_keys(state: dict[str, Any], prefix: str, *_: Any) -> None:
        for index, part in enumerate("gv"):
            if (old := f"{prefix}{name}_{part}") in state:
                state[f"{prefix}parametrizations.{name}.original{index}"] = state.pop(old)

    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(accept_older_keys)
    return module


class _SpectralNorm(Module):
    _FIRST_ITERATIONS = 15

    def __init__(
        self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        super().__init__()
        self.dim, self.eps = range(weight.dim())[dim], eps
        self.n_power_iterations = _check_iterations(n_power_iterations)
        if weight.dim() > 1:
            matrix = _as_matrix(weight.detach(), self.dim)
            u, v = _random_directions(matrix, eps)
            _iterate(matrix, u, v, self._FIRST_ITERATIONS, eps)
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.dim() == 1:
            return _unit(weight, self.eps)
        matrix = _as_matrix(weight, self.dim)
        if self.training:
            _iterate(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return weight / _singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Module:
    """Divide the weight by its largest singular value. Reading it in training refines that."""
    parametrization = _SpectralNorm(
        _tensor_named(module, name), n_power_iterations, _output_dim(module, dim), eps
    )
    return register_parametrization(module, name, parametrization)


def _is_orthonormal(tall: Tensor) -> bool:
    identity = torch.eye(tall.size(-1), dtype=tall.dtype, device=tall.device)
    tolerance = 10 * tall.size(-2) * torch.finfo(tall.dtype).eps
    return bool(torch.allclose(tall.mH @ tall, identity, atol=tolerance))


def _orthonormalised(tall: Tensor) -> Tensor:
    q, r = torch.linalg.qr(tall)
    return q * r.diagonal(0, -2, -1).sgn().unsqueeze(-2)


class _Orthogonal(Module):
    """Maps the lower triangle of a tall matrix to orthonormal columns, turned by `base`."""

    def __init__(
        self, weight: Tensor, orthogonal_map: str, *, use_trivialization: bool = True
    ) -> None:
        super().__init__()
        if weight.is_complex() and orthogonal_map == "householder":
            raise ValueError("The householder parametrization does not support complex tensors.")
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def _as_tall(self, matrix: Tensor) -> Tensor:
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix

    def forward(self, X: Tensor) -> Tensor:
        tall = self._as_tall(X)
        rows, columns = tall.shape[-2:]
        if self.orthogonal_map == "householder":
            reflectors = tall.tril(-1)
            scales = 2 / (1 + reflectors.square().sum(-2))
            # The diagonal holds each column's sign, which is not learned.
            signs = tall.diagonal(0, -2, -1).int().unsqueeze(-2)
            q = torch.linalg.householder_product(reflectors, scales) * signs
        else:
            square = F.pad(tall.tril(), (0, rows - columns))
            skew = square - square.mH
            if self.orthogonal_map == "matrix_exp":
                q = torch.linalg.matrix_exp(skew)
            else:
                identity = torch.eye(rows, dtype=X.dtype, device=X.device)
                q = torch.linalg.solve(identity - skew / 2, identity + skew / 2)
            q = q[..., :columns]
        return self._as_tall(self.base @ q if "base" in self._buffers else q)

    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise ValueError(f"expected matrices of shape {list(self.shape)}, got {list(Q.shape)}")
        tall = self._as_tall(Q)
        rows, columns = tall.shape[-2:]
        if "base" not in self._buffers:
            if self.orthogonal_map != "householder":
                raise NotImplementedError(
                    f"cannot invert {self.orthogonal_map} without use_trivialization"
                )
            factors, scales = torch.geqrf(tall)
            signs = factors.diagonal(0, -2, -1).sign_()
            signs.copy_(torch.where(scales == 0, -signs, signs))
            return self._as_tall(factors)
        if rows > columns:
            completion = torch.randn(
                *tall.shape[:-1], rows - columns, dtype=Q.dtype, device=Q.device
            )
            self.base = _orthonormalised(torch.cat([tall, completion], -1))
        else:
            self.base = tall.clone() if _is_orthonormal(tall) else _orthonormalised(tall)
        # Every map takes minus the identity to the identity.
        start = torch.zeros_like(Q)
        start.diagonal(0, -2, -1).fill_(-1)
        return start


def orthogonal(
    module: Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> Module:
    """Keep a matrix's rows or columns orthonormal, by "matrix_exp", "cayley" or "householder"."""
    weight = _tensor_named(module, name)
    if weight.dim() < 2:
        raise ValueError(f"orthogonal expected a matrix or a batch, got shape {list(weight.shape)}")
    if orthogonal_map is None:
        is_square = weight.size(-2) == weight.size(-1)
        orthogonal_map = "matrix_exp" if is_square or weight.is_complex() else "householder"
    if orthogonal_map not in ("matrix_exp", "cayley", "householder"):
        raise ValueError(
            f"orthogonal_map must be matrix_exp, cayley or householder, got {orthogonal_map}"
        )
    parametrization = _Orthogonal(weight, orthogonal_map, use_trivialization=use_trivialization)
    return register_parametrization(module, name, parametrization, unsafe=True)

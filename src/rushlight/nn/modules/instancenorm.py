"""Instance normalisation."""

from __future__ import annotations

import warnings
from typing import Any

from ..._C import Tensor
from .. import functional as F
from .batchnorm import _LazyNormBase, _NormBase

__all__ = [
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LazyInstanceNorm1d",
    "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
]


class _InstanceNorm(_NormBase):
    """Normalises each channel of each sample by itself."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def _get_no_batch_dim(self) -> int:
        return self._input_ranks[0]

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        rank = self._get_no_batch_dim()
        if (channels := input.size(-rank)) != self.num_features:
            message = f"expected {self.num_features} channels (num_features), but got {channels}"
            if self.affine:
                raise ValueError(message)
            warnings.warn(message, stacklevel=2)
        is_batched = input.dim() > rank
        output = F.instance_norm(
            input if is_batched else input.unsqueeze(0),
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            self.training or not self.track_running_stats,
            self.momentum or 0.0,
            self.eps,
        )
        return output if is_batched else output.squeeze(0)


class _LazyInstanceNorm(_LazyNormBase, _InstanceNorm):
    def _channels_of(self, input: Tensor) -> int:
        return int(input.size(-self._get_no_batch_dim()))


class InstanceNorm1d(_InstanceNorm):
    """Instance normalisation of ([batch,] channels, length)."""

    _input_ranks = (2, 3)


class LazyInstanceNorm1d(_LazyInstanceNorm):
    """An `InstanceNorm1d` that takes `num_features` from its first input."""

    cls_to_become = InstanceNorm1d
    _input_ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Instance normalisation of ([batch,] channels, height, width)."""

    _input_ranks = (3, 4)


class LazyInstanceNorm2d(_LazyInstanceNorm):
    """An `InstanceNorm2d` that takes `num_features` from its first input."""

    cls_to_become = InstanceNorm2d
    _input_ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Instance normalisation of ([batch,] channels, depth, height, width)."""

    _input_ranks = (4, 5)


class LazyInstanceNorm3d(_LazyInstanceNorm):
    """An `InstanceNorm3d` that takes `num_features` from its first input."""

    cls_to_become = InstanceNorm3d
    _input_ranks = (4, 5)

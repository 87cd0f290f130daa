"""A distribution whose batch dimensions are taken as one event."""

from __future__ import annotations

from typing import Any, Generic, Self, TypeVar

from rushlight import Size, Tensor

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _forwarded, _ReadOnly, _Shape
from .distribution import Distribution
from .utils import _sum_rightmost

__all__ = ["Independent"]

_Base = TypeVar("_Base", bound=Distribution)


class Independent(Distribution, Generic[_Base]):
    """Moves a distribution's last `reinterpreted_batch_ndims` batch dimensions to its event."""

    arg_constraints: dict[str, constraints.Constraint] = {}
    has_rsample: _ReadOnly[bool] = _forwarded("base_dist.has_rsample")
    mean = _forwarded("base_dist.mean")
    mode = _forwarded("base_dist.mode")
    variance = _forwarded("base_dist.variance")

    def __init__(
        self,
        base_distribution: _Base,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        batch_shape = base_distribution.batch_shape
        if not 0 <= reinterpreted_batch_ndims <= len(batch_shape):
            raise ValueError(
                "Expected 0 <= reinterpreted_batch_ndims <= len(base_distribution.batch_shape), "
                f"actual {reinterpreted_batch_ndims} vs {len(batch_shape)}"
            )
        self.base_dist = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        cut = len(batch_shape) - reinterpreted_batch_ndims
        event_shape = Size((*batch_shape[cut:], *base_distribution.event_shape))
        super().__init__(batch_shape[:cut], event_shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self,
            Independent,
            batch_shape,
            _instance,
            "base_dist",
            shared="reinterpreted_batch_ndims",
        )

    @property
    def has_enumerate_support(self) -> bool:
        return self.reinterpreted_batch_ndims == 0 and self.base_dist.has_enumerate_support

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        support, dims = self.base_dist.support, self.reinterpreted_batch_ndims
        return constraints.independent(support, dims) if dims else support

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims > 0:
            raise NotImplementedError("Enumeration over cartesian product is not implemented")
        return self.base_dist.enumerate_support(expand=expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"

"""The distribution of a function of another's draws."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _forwarded, _ReadOnly, _Shape
from ._tails import _chance_towards, _complemented, _quantile_towards
from ._transform import _inverse_image
from .distribution import Distribution
from .independent import Independent
from .transforms import ComposeTransform, Transform
from .utils import _sum_rightmost

__all__ = ["TransformedDistribution"]


def _keeps_shapes(transform: Transform, shape: Size) -> bool:
    """Whether it works on single elements, and does not broadcast `shape`."""
    return transform.domain.event_dim == 0 == transform.codomain.event_dim and (
        type(transform).forward_shape is Transform.forward_shape
        or transform.forward_shape(shape) == shape == transform.inverse_shape(shape)
    )


def _fit(base: Distribution, transform: Transform) -> tuple[Distribution, Size, Size]:
    """`base` as `transform` needs it, and the batch and event shapes of the result."""
    base_shape, base_dims = Size((*base.batch_shape, *base.event_shape)), len(base.event_shape)
    taken, given = transform.domain.event_dim, transform.codomain.event_dim
    if len(base_shape) < taken:
        raise ValueError(
            f"base_distribution needs at least {taken} dimensions, but has shape {base_shape}."
        )
    shape = Size(transform.forward_shape(base_shape))
    needed = Size(transform.inverse_shape(shape))
    if needed != base_shape:
        base = base.expand(needed[: len(needed) - base_dims])
    if taken > base_dims:
        base = Independent(base, taken - base_dims)
    cut = len(shape) - given - max(base_dims - taken, 0)
    return base, shape[:cut], shape[cut:]


class TransformedDistribution(Distribution):
    """The draws of `base_distribution`, passed through each of `transforms` in turn."""

    arg_constraints: Any = {}
    has_rsample: _ReadOnly[bool] = _forwarded("base_dist.has_rsample")
    base_dist: Any

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        parts = transforms if isinstance(transforms, list) else [transforms]
        base = base_distribution
        batch_shape, event_shape = base.batch_shape, base.event_shape
        shape, is_elementwise = Size(batch_shape) + tuple(event_shape), True
        for part in parts:
            if not isinstance(part, Transform):
                raise ValueError(
                    f"transforms must be a Transform or a list of them, but was {transforms}"
                )
            is_elementwise = is_elementwise and _keeps_shapes(part, shape)
        self.transforms = parts
        if not is_elementwise:
            base, batch_shape, event_shape = _fit(base, ComposeTransform(parts))
        self.base_dist = base
        super().__init__(batch_shape, event_shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        new = _expanded(
            self, TransformedDistribution, batch_shape, _instance, "", shared="transforms"
        )
        shape: _Shape = Size((*batch_shape, *self._event_shape))
        for transform in reversed(self.transforms):
            shape = transform.inverse_shape(shape)
        new.base_dist = self.base_dist.expand(shape[: len(shape) - len(self.base_dist.event_shape)])
        return new

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> constraints.Constraint:
        if not self.transforms:
            return self.base_dist.support
        support = self.transforms[-1].codomain
        missing = len(self._event_shape) - support.event_dim
        return constraints.independent(support, missing) if missing > 0 else support

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        with torch.no_grad():
            return self._push_forward(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        return self._push_forward(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        event_dim = len(self._event_shape)
        stretch: Tensor | float = 0.0
        for transform in reversed(self.transforms):
            source, taken = _inverse_image(transform, value), transform.domain.event_dim
            event_dim += taken - transform.codomain.event_dim
            stretch = stretch + _sum_rightmost(
                transform.log_abs_det_jacobian(source, value), event_dim - taken
            )
            value = source
        base = self.base_dist
        return _sum_rightmost(base.log_prob(value), event_dim - len(base.event_shape)) - stretch

    def cdf(self, value: Tensor) -> Tensor:
        for transform in reversed(self.transforms):
            value = _inverse_image(transform, value)
        if self._validate_args:
            self.base_dist._validate_sample(value)
        return _chance_towards(self.base_dist, self._direction(), value)

    def icdf(self, value: Tensor) -> Tensor:
        return self._push_forward(_quantile_towards(self.base_dist, self._direction(), value))

    def _push_forward(self, value: Tensor) -> Tensor:
        for transform in self.transforms:
            value = transform(value)
        return value

    def _direction(self) -> Any:
        """1 where the transforms keep the order of draws, and -1 where they reverse it."""
        sign: Any = 1
        for transform in self.transforms:
            sign = transform.sign if type(sign) is int and sign == 1 else sign * transform.sign
        return sign

    def _monotonize_cdf(self, value: Tensor) -> Tensor:
        return _complemented(self._direction(), value)

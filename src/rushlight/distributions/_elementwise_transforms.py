"""Transforms of each element by itself."""

from __future__ import annotations

import math
from typing import Any

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _bernoulli_log_prob, _log_ratio

from . import constraints
from ._shared import _LOG_TWO, _forwarded, _Parameter, _ReadOnly, _Shape
from ._transform import Transform, _equal_by_type, _with_event_dims
from .constraints import Constraint
from .distribution import Distribution
from .utils import _finfo, _sum_rightmost, broadcast_all, lazy_property


class ExpTransform(Transform):
    """`exp(x)`."""

    domain, codomain = constraints.real, constraints.positive
    bijective, sign = True, 1
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


def _same_values(a: _Parameter, b: _Parameter) -> bool:
    equal = a == b
    return bool(equal.all() if isinstance(equal, Tensor) else equal)


def _broadcast_with(shape: _Shape, *parameters: _Parameter) -> _Shape:
    return torch.broadcast_shapes(shape, *[getattr(each, "shape", ()) for each in parameters])


class PowerTransform(Transform):
    """`x ** exponent`."""

    domain = codomain = constraints.positive
    bijective = True

    def __init__(self, exponent: _Parameter, cache_size: int = 0) -> None:
        super().__init__(cache_size=cache_size)
        (self.exponent,) = broadcast_all(exponent)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self if self._cache_size == cache_size else PowerTransform(self.exponent, cache_size)

    @lazy_property
    def sign(self) -> Tensor:
        """1 where the function rises, and -1 where it falls."""
        return self.exponent.sign()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PowerTransform) and _same_values(self.exponent, other.exponent)

    def _call(self, x: Tensor) -> Tensor:
        return x.pow(self.exponent)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.pow(1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.exponent.abs().log() + _log_ratio(y, x)

    def forward_shape(self, shape: _Shape) -> _Shape:
        return _broadcast_with(shape, self.exponent)

    inverse_shape = forward_shape


def _inside_unit_interval(x: Tensor) -> Tensor:
    limits = _finfo(x.dtype)
    return x.clamp(limits.tiny, 1 - limits.eps)


def _clipped_sigmoid(x: Tensor) -> Tensor:
    return _inside_unit_interval(x.sigmoid())


def _log_sigmoid(x: Tensor) -> Tensor:
    return _bernoulli_log_prob(1, x)


def _log_tanh_slope(x: Tensor) -> Tensor:
    # log(1 - tanh(x)**2) would be -inf as soon as the tanh rounds to one.
    return 2 * (_LOG_TWO - x + _log_sigmoid(2 * x))


class SigmoidTransform(Transform):
    """`1 / (1 + exp(-x))`, kept strictly between 0 and 1."""

    domain, codomain = constraints.real, constraints.unit_interval
    bijective, sign = True, 1
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        return _clipped_sigmoid(x)

    def _inverse(self, y: Tensor) -> Tensor:
        y = _inside_unit_interval(y)
        return y.log() - (-y).log1p()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _log_sigmoid(x) + _log_sigmoid(-x)


class SoftplusTransform(Transform):
    """`log(1 + exp(x))`."""

    domain, codomain = constraints.real, constraints.positive
    bijective, sign = True, 1
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        return -_log_sigmoid(-x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _log_sigmoid(x)


class TanhTransform(Transform):
    """`tanh(x)`. Large inputs round to 1 or -1, which only `cache_size=1` can invert."""

    domain, codomain = constraints.real, constraints.interval(-1.0, 1.0)
    bijective, sign = True, 1
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _log_tanh_slope(x)


class AbsTransform(Transform):
    """`abs(x)`."""

    domain, codomain = constraints.real, constraints.positive
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class AffineTransform(Transform):
    """`loc + scale * x`, where an event takes up the last `event_dim` dimensions."""

    bijective = True
    event_dim: _ReadOnly[int] = _forwarded("_event_dim")

    def __init__(
        self, loc: _Parameter, scale: _Parameter, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size=cache_size)
        self.loc, self.scale, self._event_dim = loc, scale, event_dim

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Constraint:
        """The constraint on inputs, and on outputs."""
        dims = self.event_dim
        return _with_event_dims(constraints.real, dims) if dims else constraints.real

    codomain = domain

    def with_cache(self, cache_size: int = 1) -> Transform:
        if self._cache_size == cache_size:
            return self
        return AffineTransform(self.loc, self.scale, self.event_dim, cache_size)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, AffineTransform)
            and _same_values(self.loc, other.loc)
            and _same_values(self.scale, other.scale)
        )

    @property
    def sign(self) -> Any:
        """1 where the function rises, and -1 where it falls."""
        scale = self.scale
        return scale.sign() if isinstance(scale, Tensor) else int(scale > 0) - int(scale < 0)

    def _call(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if not isinstance(self.scale, Tensor):
            return _sum_rightmost(torch.full_like(x, math.log(abs(self.scale))), self.event_dim)
        stretch, _ = broadcast_all(self.scale.abs().log(), x)
        return _sum_rightmost(stretch, self.event_dim)

    def forward_shape(self, shape: _Shape) -> _Shape:
        return _broadcast_with(shape, self.loc, self.scale)

    inverse_shape = forward_shape


class CumulativeDistributionTransform(Transform):
    """The `cdf` of a distribution."""

    domain: _ReadOnly[Constraint] = _forwarded("distribution.support")
    codomain = constraints.unit_interval
    bijective, sign = True, 1

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size=cache_size)
        self.distribution = distribution

    def with_cache(self, cache_size: int = 1) -> Transform:
        if self._cache_size == cache_size:
            return self
        return CumulativeDistributionTransform(self.distribution, cache_size)

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)

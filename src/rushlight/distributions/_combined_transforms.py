"""Transforms made of other transforms."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any

import rushlight as torch
from rushlight import Tensor

from . import constraints
from ._shared import _forwarded, _ReadOnly, _Shape
from ._transform import Transform, _require_dims, _with_event_dims
from .constraints import Constraint
from .utils import _sum_rightmost, lazy_property


class ComposeTransform(Transform):
    """Applies each of `parts` in turn."""

    def __init__(self, parts: list[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size=cache_size)
        self.parts = [part.with_cache(cache_size) for part in parts] if cache_size else parts

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ComposeTransform) and self.parts == other.parts

    def _event_dims(self) -> tuple[int, int]:
        """The fewest dimensions of an event that suit every part, and what they become."""
        needed = gained = 0
        for part in self.parts:
            taken = part.domain.event_dim
            needed = max(needed, taken - gained)
            gained += part.codomain.event_dim - taken
        return needed, needed + gained

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Constraint:
        """The constraint on inputs."""
        first = self.parts[0].domain if self.parts else constraints.real
        return _with_event_dims(first, self._event_dims()[0])

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Constraint:
        """The constraint on outputs."""
        last = self.parts[-1].codomain if self.parts else constraints.real
        return _with_event_dims(last, self._event_dims()[1])

    @lazy_property
    def bijective(self) -> bool:
        """Whether the function is one to one."""
        return all(part.bijective for part in self.parts)

    @lazy_property
    def sign(self) -> Any:
        """1 where the function rises, and -1 where it falls."""
        return math.prod(part.sign for part in self.parts)

    @property
    def inv(self) -> Transform:
        inverse = None if self._inv is None else self._inv()
        if inverse is None:
            inverse = ComposeTransform([part.inv for part in reversed(self.parts)])
            self._inv, inverse._inv = weakref.ref(inverse), weakref.ref(self)
        return inverse

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self if self._cache_size == cache_size else ComposeTransform(self.parts, cache_size)

    def __call__(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.parts:
            return torch.zeros_like(x)
        event_dim, terms = self._event_dims()[0], []
        for count, part in enumerate(self.parts, 1):
            image, taken = y if count == len(self.parts) else part(x), part.domain.event_dim
            terms.append(_sum_rightmost(part.log_abs_det_jacobian(x, image), event_dim - taken))
            event_dim, x = event_dim + part.codomain.event_dim - taken, image
        return reduce(add, terms)

    def forward_shape(self, shape: _Shape) -> _Shape:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: _Shape) -> _Shape:
        for part in reversed(self.parts):
            shape = part.inverse_shape(shape)
        return shape

    def __repr__(self) -> str:
        parts = ",\n    ".join(map(repr, self.parts))
        return f"{type(self).__name__}(\n    {parts}\n)"


identity_transform = ComposeTransform([])


class IndependentTransform(Transform):
    """`base_transform`, with its last `reinterpreted_batch_ndims` batch dimensions as one event."""

    bijective: _ReadOnly[bool] = _forwarded("base_transform.bijective")
    sign: _ReadOnly[Tensor | int] = _forwarded("base_transform.sign")

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size=cache_size)
        self.base_transform = base_transform.with_cache(cache_size)
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    def with_cache(self, cache_size: int = 1) -> Transform:
        if self._cache_size == cache_size:
            return self
        return IndependentTransform(self.base_transform, self.reinterpreted_batch_ndims, cache_size)

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Constraint:
        """The constraint on inputs."""
        return constraints.independent(self.base_transform.domain, self.reinterpreted_batch_ndims)

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Constraint:
        """The constraint on outputs."""
        return constraints.independent(self.base_transform.codomain, self.reinterpreted_batch_ndims)

    def _call(self, x: Tensor) -> Tensor:
        _require_dims(x.shape, self.domain.event_dim)
        return self.base_transform(x)

    def _inverse(self, y: Tensor) -> Tensor:
        _require_dims(y.shape, self.codomain.event_dim)
        return self.base_transform.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _sum_rightmost(
            self.base_transform.log_abs_det_jacobian(x, y), self.reinterpreted_batch_ndims
        )

    def forward_shape(self, shape: _Shape) -> _Shape:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_transform!r}, {self.reinterpreted_batch_ndims})"


def _parts_with_cache(tseq: Iterable[Transform], cache_size: int) -> list[Transform]:
    parts = list(tseq)
    if not all(isinstance(part, Transform) for part in parts):
        raise AssertionError(f"expected transforms, but got {parts}")
    return [part.with_cache(cache_size) for part in parts] if cache_size else parts


def _each_image(parts: Iterable[Transform], pieces: Iterable[Tensor]) -> list[Tensor]:
    return [part(piece) for part, piece in zip(parts, pieces, strict=True)]


class CatTransform(Transform):
    """One transform for each run of `lengths` along `dim`."""

    def __init__(
        self,
        tseq: Iterable[Transform],
        dim: int = 0,
        lengths: Sequence[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(cache_size=cache_size)
        self.transforms = _parts_with_cache(tseq, cache_size)
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)
        self.dim = dim
        if len(self.lengths) != len(self.transforms):
            raise AssertionError(f"{len(self.transforms)} transforms, but lengths {self.lengths}")

    @lazy_property
    def event_dim(self) -> int:
        """The most dimensions that an event of any part takes up."""
        return max(part.event_dim for part in self.transforms)

    @lazy_property
    def length(self) -> int:
        """The size along `dim`."""
        return sum(self.lengths)

    @property
    def bijective(self) -> bool:
        """Whether the function is one to one."""
        return all(part.bijective for part in self.transforms)

    @constraints.dependent_property
    def domain(self) -> Constraint:
        """The constraint on inputs."""
        return constraints.cat([part.domain for part in self.transforms], self.dim, self.lengths)

    @constraints.dependent_property
    def codomain(self) -> Constraint:
        """The constraint on outputs."""
        return constraints.cat([part.codomain for part in self.transforms], self.dim, self.lengths)

    def with_cache(self, cache_size: int = 1) -> Transform:
        if self._cache_size == cache_size:
            return self
        return CatTransform(self.transforms, self.dim, self.lengths, cache_size)

    def _slice(self, z: Tensor) -> Sequence[Tensor]:
        if not -z.dim() <= self.dim < z.dim() or z.shape[self.dim] != self.length:
            raise AssertionError(f"expected {self.length} along dimension {self.dim} of {z.shape}")
        return z.split(self.lengths, self.dim)

    def _call(self, x: Tensor) -> Tensor:
        return torch.cat(_each_image(self.transforms, self._slice(x)), self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return torch.cat(
            _each_image((part.inv for part in self.transforms), self._slice(y)), self.dim
        )

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms = [
            _sum_rightmost(part.log_abs_det_jacobian(*pair), self.event_dim - part.event_dim)
            for part, *pair in zip(self.transforms, self._slice(x), self._slice(y), strict=True)
        ]
        dim = self.dim % x.dim() - x.dim() + self.event_dim
        return torch.cat(terms, dim) if dim < 0 else reduce(add, terms)


class StackTransform(Transform):
    """One transform for each slice along `dim`."""

    def __init__(self, tseq: Iterable[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size=cache_size)
        self.transforms = _parts_with_cache(tseq, cache_size)
        self.dim = dim

    @property
    def bijective(self) -> bool:
        """Whether the function is one to one."""
        return all(part.bijective for part in self.transforms)

    @constraints.dependent_property
    def domain(self) -> Constraint:
        """The constraint on inputs."""
        return constraints.stack([part.domain for part in self.transforms], self.dim)

    @constraints.dependent_property
    def codomain(self) -> Constraint:
        """The constraint on outputs."""
        return constraints.stack([part.codomain for part in self.transforms], self.dim)

    def with_cache(self, cache_size: int = 1) -> Transform:
        if self._cache_size == cache_size:
            return self
        return StackTransform(self.transforms, self.dim, cache_size)

    def _slice(self, z: Tensor) -> Sequence[Tensor]:
        count = len(self.transforms)
        if not -z.dim() <= self.dim < z.dim() or z.shape[self.dim] != count:
            raise AssertionError(f"expected {count} along dimension {self.dim} of {z.shape}")
        return z.unbind(self.dim)

    def _call(self, x: Tensor) -> Tensor:
        return torch.stack(_each_image(self.transforms, self._slice(x)), self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return torch.stack(
            _each_image((part.inv for part in self.transforms), self._slice(y)), self.dim
        )

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        triples = zip(self.transforms, self._slice(x), self._slice(y), strict=True)
        return torch.stack([part.log_abs_det_jacobian(*pair) for part, *pair in triples], self.dim)

"""The base class of transforms, and their inverses."""

from __future__ import annotations

import weakref
from typing import Any

from rushlight import Tensor

from . import constraints
from ._shared import _forwarded, _ReadOnly, _Shape, _unimplemented
from .constraints import Constraint


class Transform:
    """A function from `domain` to `codomain`. A subclass defines `_call` and `_inverse`.

    With `cache_size=1` the last input and output are kept, so that inverting that output is exact
    and free.
    """

    bijective: Any = False
    domain: Any
    codomain: Any
    sign = _unimplemented("1 if a function of one number rises, and -1 if it falls.")

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"cache_size must be 0 or 1, but got {cache_size}")
        self._cache_size = cache_size
        self._inv: Any = None
        if cache_size:
            self._cached_x_y: tuple[Any, Any] = None, None
        super().__init__()

    def __getstate__(self) -> dict[str, Any]:
        # A weak reference to the inverse cannot be pickled, and can be made again.
        is_weak = isinstance(self._inv, weakref.ref)
        return {**vars(self), "_inv": None if is_weak else self._inv}

    @property
    def event_dim(self) -> int:
        """How many dimensions one input takes up, where that is also so of one output."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError("Please use either .domain.event_dim or .codomain.event_dim")
        return self.domain.event_dim

    @property
    def inv(self) -> Transform:
        """The inverse transform."""
        inverse = None if self._inv is None else self._inv()
        if inverse is None:
            inverse = _InverseTransform(self)
            self._inv = weakref.ref(inverse)
        return inverse

    def with_cache(self, cache_size: int = 1) -> Transform:
        """The same function, with this cache size."""
        if self._cache_size == cache_size:
            return self
        if type(self).__init__ is not Transform.__init__:
            raise NotImplementedError(f"{type(self)}.with_cache is not implemented")
        return type(self)(cache_size=cache_size)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __call__(self, x: Tensor) -> Tensor:
        if not self._cache_size:
            return self._call(x)
        if x is not self._cached_x_y[0]:
            self._cached_x_y = x, self._call(x)
        return self._cached_x_y[1]

    def _inv_call(self, y: Tensor) -> Tensor:
        if not self._cache_size:
            return self._inverse(y)
        if y is not self._cached_x_y[1]:
            self._cached_x_y = self._inverse(y), y
        return self._cached_x_y[0]

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """The logarithm of how much volume is stretched at `x`, whose image is `y`."""
        raise NotImplementedError

    def forward_shape(self, shape: _Shape) -> _Shape:
        """The shape of the output for an input of this shape."""
        return shape

    def inverse_shape(self, shape: _Shape) -> _Shape:
        """The shape of the input for an output of this shape."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _inverse_image(transform: Transform, y: Tensor) -> Tensor:
    """`transform.inv(y)`, without making the inverse where that is the usual one."""
    return transform._inv_call(y) if type(transform).inv is Transform.inv else transform.inv(y)


def _equal_by_type(self: Transform, other: object) -> bool:
    return type(self) is type(other)


def _with_event_dims(constraint: Constraint, dims: int) -> Constraint:
    missing = dims - constraint.event_dim
    return constraints.independent(constraint, missing) if missing > 0 else constraint


def _require_dims(shape: _Shape, dims: int) -> _Shape:
    if len(shape) < dims:
        raise ValueError(f"Too few dimensions on input: {tuple(shape)} has fewer than {dims}")
    return shape


class _InverseTransform(Transform):
    """What `Transform.inv` gives."""

    bijective: _ReadOnly[bool] = _forwarded("_inv.bijective")
    sign: _ReadOnly[Tensor | int] = _forwarded("_inv.sign")
    inv: _ReadOnly[Transform] = _forwarded("_inv")
    domain = constraints.dependent_property(lambda self: self._inv.codomain, is_discrete=False)
    codomain = constraints.dependent_property(lambda self: self._inv.domain, is_discrete=False)

    def __init__(self, transform: Transform) -> None:
        super().__init__(cache_size=transform._cache_size)
        self._inv = transform

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _InverseTransform) and self._inv == other._inv

    def __call__(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: _Shape) -> _Shape:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return self._inv.forward_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._inv!r})"

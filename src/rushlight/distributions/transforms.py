"""Functions with inverses and log-determinants, for changing a distribution's variable."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import _bernoulli_log_prob

from . import constraints
from ._shared import LOG_TWO, Parameter, Shape, forwarded, unimplemented
from .constraints import Constraint
from .distribution import Distribution
from .utils import (
    _finfo,
    _sum_rightmost,
    broadcast_all,
    lazy_property,
    tril_matrix_to_vec,
    vec_to_tril_matrix,
)

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "CatTransform",
    "ComposeTransform",
    "CorrCholeskyTransform",
    "CumulativeDistributionTransform",
    "ExpTransform",
    "IndependentTransform",
    "LowerCholeskyTransform",
    "PositiveDefiniteTransform",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "StackTransform",
    "StickBreakingTransform",
    "TanhTransform",
    "Transform",
    "identity_transform",
]


class Transform:
    """A function from `domain` to `codomain`. A subclass defines `_call` and `_inverse`.

    With `cache_size=1` the last input and output are kept, so that inverting that output is exact
    and free.
    """

    bijective: Any = False
    domain: Any
    codomain: Any
    sign = unimplemented("1 if a function of one number rises, and -1 if it falls.")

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

    def forward_shape(self, shape: Shape) -> Shape:
        """The shape of the output for an input of this shape."""
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        """The shape of the input for an output of this shape."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _equal_by_type(self: Transform, other: object) -> bool:
    return type(self) is type(other)


def _with_event_dims(constraint: Constraint, dims: int) -> Constraint:
    missing = dims - constraint.event_dim
    return constraints.independent(constraint, missing) if missing > 0 else constraint


def _require_dims(shape: Shape, dims: int) -> Shape:
    if len(shape) < dims:
        raise ValueError(f"Too few dimensions on input: {tuple(shape)} has fewer than {dims}")
    return shape


class _InverseTransform(Transform):
    """What `Transform.inv` gives."""

    bijective = forwarded("_inv.bijective")
    sign = forwarded("_inv.sign")
    inv = forwarded("_inv")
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

    def forward_shape(self, shape: Shape) -> Shape:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._inv.forward_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._inv!r})"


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
        first = self.parts[0].domain if self.parts else constraints.real
        return _with_event_dims(first, self._event_dims()[0])

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Constraint:
        last = self.parts[-1].codomain if self.parts else constraints.real
        return _with_event_dims(last, self._event_dims()[1])

    @lazy_property
    def bijective(self) -> bool:
        return all(part.bijective for part in self.parts)

    @lazy_property
    def sign(self) -> Any:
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
        event_dim, total = self._event_dims()[0], 0
        for count, part in enumerate(self.parts, 1):
            image, taken = y if count == len(self.parts) else part(x), part.domain.event_dim
            total = total + _sum_rightmost(part.log_abs_det_jacobian(x, image), event_dim - taken)
            event_dim, x = event_dim + part.codomain.event_dim - taken, image
        return total

    def forward_shape(self, shape: Shape) -> Shape:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        for part in reversed(self.parts):
            shape = part.inverse_shape(shape)
        return shape

    def __repr__(self) -> str:
        parts = ",\n    ".join(map(repr, self.parts))
        return f"{type(self).__name__}(\n    {parts}\n)"


identity_transform = ComposeTransform([])


class IndependentTransform(Transform):
    """`base_transform`, with its last `reinterpreted_batch_ndims` batch dimensions as one event."""

    bijective = forwarded("base_transform.bijective")
    sign = forwarded("base_transform.sign")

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
        return constraints.independent(self.base_transform.domain, self.reinterpreted_batch_ndims)

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Constraint:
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

    def forward_shape(self, shape: Shape) -> Shape:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_transform!r}, {self.reinterpreted_batch_ndims})"


def _replace_last_sizes(shape: Shape, old: Size, new: Size) -> Size:
    cut = len(_require_dims(shape, len(old))) - len(old)
    if tuple(shape[cut:]) != old:
        raise ValueError(f"Shape mismatch: expected {tuple(shape)} to end in {tuple(old)}")
    return Size((*shape[:cut], *new))


class ReshapeTransform(Transform):
    """Reshapes the last dimensions from `in_shape` to `out_shape`."""

    bijective = True

    def __init__(self, in_shape: Shape, out_shape: Shape, cache_size: int = 0) -> None:
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError(f"{in_shape} and {out_shape} have different numbers of elements")
        super().__init__(cache_size=cache_size)

    @constraints.dependent_property
    def domain(self) -> Constraint:
        return constraints.independent(constraints.real, len(self.in_shape))

    @constraints.dependent_property
    def codomain(self) -> Constraint:
        return constraints.independent(constraints.real, len(self.out_shape))

    def with_cache(self, cache_size: int = 1) -> Transform:
        if self._cache_size == cache_size:
            return self
        return ReshapeTransform(self.in_shape, self.out_shape, cache_size)

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape((*x.shape[: x.dim() - len(self.in_shape)], *self.out_shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape((*y.shape[: y.dim() - len(self.out_shape)], *self.in_shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(x.shape[: x.dim() - len(self.in_shape)])

    def forward_shape(self, shape: Shape) -> Shape:
        return _replace_last_sizes(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return _replace_last_sizes(shape, self.out_shape, self.in_shape)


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


def _same_values(a: Parameter, b: Parameter) -> bool:
    equal = a == b
    return bool(equal.all() if isinstance(equal, Tensor) else equal)


def _broadcast_with(shape: Shape, *parameters: Parameter) -> Shape:
    return torch.broadcast_shapes(shape, *(getattr(each, "shape", ()) for each in parameters))


class PowerTransform(Transform):
    """`x ** exponent`."""

    domain = codomain = constraints.positive
    bijective = True

    def __init__(self, exponent: Parameter, cache_size: int = 0) -> None:
        super().__init__(cache_size=cache_size)
        (self.exponent,) = broadcast_all(exponent)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self if self._cache_size == cache_size else PowerTransform(self.exponent, cache_size)

    @lazy_property
    def sign(self) -> Tensor:
        return self.exponent.sign()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PowerTransform) and _same_values(self.exponent, other.exponent)

    def _call(self, x: Tensor) -> Tensor:
        return x.pow(self.exponent)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.pow(1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.exponent * y / x).abs().log()

    def forward_shape(self, shape: Shape) -> Shape:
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
    return 2 * (LOG_TWO - x + _log_sigmoid(2 * x))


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
    event_dim = forwarded("_event_dim")

    def __init__(
        self, loc: Parameter, scale: Parameter, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size=cache_size)
        self.loc, self.scale, self._event_dim = loc, scale, event_dim

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Constraint:
        return _with_event_dims(constraints.real, self.event_dim)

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

    def forward_shape(self, shape: Shape) -> Shape:
        return _broadcast_with(shape, self.loc, self.scale)

    inverse_shape = forward_shape


def _after_one(x: Tensor) -> Tensor:
    return torch.cat([x.new_ones((*x.shape[:-1], 1)), x], -1)


class CorrCholeskyTransform(Transform):
    """From vectors of `n * (n - 1) / 2` numbers to Cholesky factors of correlation matrices.

    The tanh of each number is the signed root of the share that its element takes of what remains
    of its row's squared length.
    """

    domain, codomain = constraints.real_vector, constraints.corr_cholesky
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        eps = _finfo(x.dtype).eps
        shares = vec_to_tril_matrix(x.tanh().clamp(eps - 1, 1 - eps), -1)
        remaining = _after_one((1 - shares.square()).sqrt().cumprod(-1)[..., :-1])
        return (shares + torch.eye(shares.shape[-1], dtype=x.dtype, device=x.device)) * remaining

    def _remaining_squares(self, y: Tensor) -> Tensor:
        return tril_matrix_to_vec(_after_one(1 - y.square().cumsum(-1)[..., :-1]), -1)

    def _inverse(self, y: Tensor) -> Tensor:
        return (tril_matrix_to_vec(y, -1) / self._remaining_squares(y).sqrt()).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (0.5 * self._remaining_squares(y).log() + _log_tanh_slope(x)).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        count = _require_dims(shape, 1)[-1]
        size = (math.isqrt(8 * count + 1) + 1) // 2
        if size * (size - 1) // 2 != count:
            raise ValueError(f"Input is not a flattened lower-diagonal number: {count} elements")
        return Size((*shape[:-1], size, size))

    def inverse_shape(self, shape: Shape) -> Shape:
        *batch_shape, rows, size = _require_dims(shape, 2)
        if rows != size:
            raise ValueError(f"Input is not square: {tuple(shape)}")
        return Size((*batch_shape, size * (size - 1) // 2))


class SoftmaxTransform(Transform):
    """From vectors to probabilities by softmax, which is not one to one."""

    domain, codomain = constraints.real_vector, constraints.simplex
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def forward_shape(self, shape: Shape) -> Shape:
        return _require_dims(shape, 1)

    inverse_shape = forward_shape


def _log_pieces_left(x: Tensor) -> Tensor:
    return torch.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()


class StickBreakingTransform(Transform):
    """From `n` numbers to `n + 1` probabilities, each a share of what the earlier ones left.

    Zeros give equal probabilities.
    """

    domain, codomain = constraints.real_vector, constraints.simplex
    bijective = True
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        shares = _clipped_sigmoid(x - _log_pieces_left(x))
        left = _after_one((1 - shares).cumprod(-1))
        return torch.cat([shares * left[..., :-1], left[..., -1:]], -1)

    def _inverse(self, y: Tensor) -> Tensor:
        pieces = y[..., :-1]
        left = (1 - pieces.cumsum(-1)).clamp(min=_finfo(y.dtype).tiny)
        return pieces.log() - left.log() + _log_pieces_left(pieces)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (_log_sigmoid(_log_pieces_left(x) - x) + y[..., :-1].log()).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        return Size((*shape[:-1], _require_dims(shape, 1)[-1] + 1))

    def inverse_shape(self, shape: Shape) -> Shape:
        return Size((*shape[:-1], _require_dims(shape, 1)[-1] - 1))


class LowerCholeskyTransform(Transform):
    """From square matrices to their lower triangles, with the exponential of the diagonal."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.lower_cholesky
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(Transform):
    """From square matrices to those whose Cholesky factors `LowerCholeskyTransform` gives."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.positive_definite
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(torch.linalg.cholesky(y))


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
    def event_dim(self) -> int:  # type: ignore[override]
        return max(part.event_dim for part in self.transforms)

    @lazy_property
    def length(self) -> int:
        """The size along `dim`."""
        return sum(self.lengths)

    @property
    def bijective(self) -> bool:
        return all(part.bijective for part in self.transforms)

    @constraints.dependent_property
    def domain(self) -> Constraint:
        return constraints.cat([part.domain for part in self.transforms], self.dim, self.lengths)

    @constraints.dependent_property
    def codomain(self) -> Constraint:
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
        return torch.cat(terms, dim) if dim < 0 else sum(terms)


class StackTransform(Transform):
    """One transform for each slice along `dim`."""

    def __init__(self, tseq: Iterable[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size=cache_size)
        self.transforms = _parts_with_cache(tseq, cache_size)
        self.dim = dim

    @property
    def bijective(self) -> bool:
        return all(part.bijective for part in self.transforms)

    @constraints.dependent_property
    def domain(self) -> Constraint:
        return constraints.stack([part.domain for part in self.transforms], self.dim)

    @constraints.dependent_property
    def codomain(self) -> Constraint:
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


class CumulativeDistributionTransform(Transform):
    """The `cdf` of a distribution."""

    domain, codomain = forwarded("distribution.support"), constraints.unit_interval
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

"""The base class of distributions."""

from __future__ import annotations

import warnings
from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import _parameters_hold, _sample_validator
from rushlight._dispatch.conditions import anywhere as _anywhere

from . import constraints
from ._shared import _NO_SHAPE, _forwarded, _ReadOnly, _Shape, _unimplemented
from .utils import lazy_property

__all__ = ["Distribution"]


class Distribution:
    """A batch of probability distributions.

    A sample has the shape `sample_shape + batch_shape + event_shape`. While `validate_args` is on,
    which it is by default, a parameter or a value outside its constraint raises ValueError.
    """

    has_rsample: Any = False
    has_enumerate_support: Any = False
    _validate_args = __debug__
    # For those that take `probs` or `logits`: which of the two is exact.
    _given_probs = False

    batch_shape: _ReadOnly[Size] = _forwarded("_batch_shape", "The shape of the batch.")
    event_shape: _ReadOnly[Size] = _forwarded(
        "_event_shape", "The shape of one draw of one member."
    )
    arg_constraints = _unimplemented("The constraint on each parameter, by name.")
    support = _unimplemented("The constraint that samples meet.")

    def __init__(
        self,
        batch_shape: Size = _NO_SHAPE,
        event_shape: Size = _NO_SHAPE,
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape = batch_shape
        self._event_shape = event_shape
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args and not _parameters_hold(self):
            _check_parameters(self)
        super().__init__()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Turn validation on or off for distributions that are not told which."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args expects a bool, but got {value!r}")
        Distribution._validate_args = value

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        """The distribution with a larger batch shape, whose parameters are views of these.

        A subclass with a constructor of its own passes the object to fill in as `_instance`.
        """
        raise NotImplementedError

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise NotImplementedError

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        raise NotImplementedError

    @property
    def variance(self) -> Tensor:
        """The variance of each element."""
        raise NotImplementedError

    @property
    def stddev(self) -> Tensor:
        """The standard deviation of each element."""
        return self.variance.sqrt()

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        """Draws through which no gradient flows."""
        with torch.no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        """Draws that are differentiable functions of the parameters."""
        raise NotImplementedError

    def sample_n(self, n: int) -> Tensor:
        """An old spelling of `sample((n,))`."""
        warnings.warn("sample_n(n) is deprecated; use sample((n,))", FutureWarning, stacklevel=2)
        return self.sample(Size((n,)))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the mass, at `value`."""
        raise NotImplementedError

    def cdf(self, value: Tensor) -> Tensor:
        """The chance of a draw that is at most `value`."""
        raise NotImplementedError

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise NotImplementedError

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible value, along a first dimension. Batch dimensions are 1 unless `expand`."""
        raise NotImplementedError

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        raise NotImplementedError

    def perplexity(self) -> Tensor:
        """The exponential of the entropy."""
        return self.entropy().exp()

    def _extended_shape(self, sample_shape: _Shape = _NO_SHAPE) -> Size:
        if sample_shape is _NO_SHAPE and not self._event_shape and type(self._batch_shape) is Size:
            return self._batch_shape
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    _validate_sample = _sample_validator(lambda self, value: _check_sample(self, value))

    def _get_checked_instance(self, cls: type, _instance: Any = None) -> Any:
        if _instance is not None:
            return _instance
        if type(self).__init__ != cls.__init__:  # type: ignore[misc]
            raise NotImplementedError(
                f"{type(self).__name__} has a custom __init__, whose work {cls.__name__}.expand "
                "cannot know, so it needs a custom .expand() too"
            )
        return self.__new__(type(self))

    def __repr__(self) -> str:
        given = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        shown = (f"{name}: {v if v.numel() == 1 else v.size()}" for name, v in given.items())
        return f"{type(self).__name__}({', '.join(shown)})"


def _warn_undefined(distribution: Distribution, attribute: str) -> None:
    warnings.warn(
        f"{type(distribution)} does not define `{attribute}`, and so cannot be validated. Define "
        "it, or pass `validate_args=False`.",
        stacklevel=3,
    )


def _describe(value: Tensor) -> str:
    return f"{type(value).__name__} of shape {tuple(value.shape)}"


def _is_violated(constraint: constraints.Constraint, value: Tensor) -> bool:
    holds = constraint.check(value)
    if not isinstance(holds, Tensor):
        return not holds
    return _anywhere(holds.logical_not())


def _is_lazy(cls: type, name: str) -> bool:
    return isinstance(getattr(cls, name, None), lazy_property)


def _check_parameters(distribution: Distribution) -> None:
    try:
        table = distribution.arg_constraints
    except NotImplementedError:
        return _warn_undefined(distribution, "arg_constraints")
    for name, constraint in table.items():
        if name not in vars(distribution) and _is_lazy(type(distribution), name):
            continue
        if constraints.is_dependent(constraint):
            continue
        value = getattr(distribution, name)
        if _is_violated(constraint, value):
            raise ValueError(
                f"Expected parameter {name} ({_describe(value)}) of distribution {distribution!r} "
                f"to satisfy the constraint {constraint!r}, but found invalid values:\n{value}"
            )


def _check_sample(distribution: Distribution, value: Tensor) -> None:
    if not isinstance(value, Tensor):
        raise ValueError(f"The value argument to log_prob must be a Tensor, not {type(value)}")
    event_shape = distribution._event_shape
    if value.shape[value.dim() - len(event_shape) :] != tuple(event_shape):
        raise ValueError(
            f"The right-most size of value must match event_shape: {value.shape} vs {event_shape}."
        )
    expected = Size((*distribution._batch_shape, *event_shape))
    pairs = zip(reversed(value.shape), reversed(expected), strict=False)
    if any(size != wanted and 1 not in (size, wanted) for size, wanted in pairs):
        raise ValueError(
            f"Value is not broadcastable with batch_shape+event_shape: {value.shape} vs {expected}."
        )
    try:
        support = distribution.support
    except NotImplementedError:
        return _warn_undefined(distribution, "support")
    if _is_violated(support, value):
        raise ValueError(
            f"Expected value argument ({_describe(value)}) to be within the support ({support!r}) "
            f"of the distribution {distribution!r}, but found invalid values:\n{value}"
        )

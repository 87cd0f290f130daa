"""Pieces that several distributions have in common.

They are functions and not mixins, so that each distribution has the bases that it has in PyTorch.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import (
    _bernoulli_log_prob,
    _bernoulli_log_prob_of_probs,
    _logit,
)

from .utils import _finfo, broadcast_all, lazy_property, logits_to_probs

if TYPE_CHECKING:
    from typing import Generic, overload

    from typing_extensions import TypeVar

    Value = TypeVar("Value", default=Tensor, covariant=True)

    class _ReadOnly(Generic[Value]):
        """A `property` whose value has a type, which is `Tensor` unless it is declared."""

        def __init__(self, fget: Callable[[Any], Value], *, doc: str) -> None: ...
        @overload
        def __get__(self, instance: None, owner: type) -> property: ...
        @overload
        def __get__(self, instance: object, owner: type | None = None) -> Value: ...
        def __get__(self, instance: object, owner: type | None = None) -> object: ...

else:
    _ReadOnly = property

_Shape: TypeAlias = Sequence[int]
_Parameter: TypeAlias = Tensor | float

_NO_SHAPE = Size()
_LOG_TWO = math.log(2)
_LOG_TWO_PI = math.log(2 * math.pi)


def _forwarded(path: str, doc: str | None = None) -> _ReadOnly[Value]:
    """A read-only property that stands for the attribute at a dotted path."""
    return _ReadOnly(attrgetter(path), doc=doc or f"The same as `{path}`.")


def _constant(value: float, *, like: str) -> _ReadOnly[Tensor]:
    """A property that is `value` everywhere, with the shape and dtype of another attribute."""
    read = attrgetter(like)
    return _ReadOnly(lambda self: torch.full_like(read(self), value), doc=f"Always {value}.")


def _unimplemented(doc: str) -> Any:
    """A property that raises NotImplementedError until a subclass defines it."""

    def refuse(self: object) -> None:
        raise NotImplementedError

    return property(refuse, doc=doc)


def _expanded(
    source: Any, cls: type, batch_shape: _Shape, instance: Any, names: str, *, shared: str = ""
) -> Any:
    """The work of `expand`, for a distribution whose attributes are listed with spaces between.

    Those in `names` that it has are tensors or distributions, which start with its batch shape and
    are expanded. Those in `shared` are kept as they are.
    """
    new = source._get_checked_instance(cls, instance)
    batch_shape, old_dims, attributes = Size(batch_shape), len(source._batch_shape), vars(source)
    for name in names.split():
        if name in attributes:
            old = attributes[name]
            shape = old.batch_shape if hasattr(old, "batch_shape") else old.shape
            setattr(new, name, old.expand(batch_shape + shape[old_dims:]))
            if attributes.get("_param") is old:
                new._param, new._given_probs = getattr(new, name), source._given_probs
    for name in shared.split():
        setattr(new, name, attributes[name])
    new._batch_shape, new._event_shape = batch_shape, source._event_shape
    new._validate_args = source._validate_args
    return new


def _refuse_probs_and_logits() -> ValueError:
    """The error for a distribution that was given both or neither."""
    return ValueError("Either `probs` or `logits` must be specified; got both or neither")


def _keep_chance(
    distribution: Any,
    probs: _Parameter | None,
    logits: _Parameter | None,
    *total_count: _Parameter,
) -> Tensor:
    """Set whichever of `probs` and `logits` was given, as `_param` too, and any `total_count`."""
    given = probs if logits is None else logits
    if given is None or (probs is not None and logits is not None):
        raise _refuse_probs_and_logits()
    if total_count:
        chance, count = broadcast_all(given, *total_count)
        distribution.total_count = count.type_as(chance)
    else:
        (chance,) = broadcast_all(given)
    if logits is None:
        distribution.probs = distribution._param = chance
    else:
        distribution.logits = distribution._param = chance
    distribution._given_probs = logits is None
    return chance


def _strictly_inside(probs: Tensor) -> Tensor:
    """Chances with 0 and 1 moved to the nearest normal numbers, whose logarithms are finite."""
    limits = _finfo(probs.dtype)
    return probs.clamp(limits.tiny, 1 - limits.eps / 2)


def _log_chances(distribution: Any) -> tuple[Tensor, Tensor]:
    """The log-probabilities of a success and of a failure in one trial."""
    log_prob: Callable[[float, Tensor], Tensor]
    if distribution._given_probs:
        log_prob, chance = _bernoulli_log_prob_of_probs, distribution.probs
    else:
        log_prob, chance = _bernoulli_log_prob, distribution.logits
    return log_prob(1.0, chance), log_prob(0.0, chance)


def _indicator_variance(probs: Tensor) -> Tensor:
    """`probs * (1 - probs)` for rows that sum to one, where the largest may have rounded to 1."""
    is_leader = probs > 0.5
    return probs * probs.masked_fill(is_leader, 0).sum(-1, True).where(is_leader, 1 - probs)


def _new_like_param(self: Any, *args: Any, **kwargs: Any) -> Tensor:
    """`Tensor.new` of the parameter that the distribution was given."""
    return self._param.new(*args, **kwargs)


class BinaryChance:
    """Whichever of `probs` and `logits` was not given, for the chance of one event."""

    @staticmethod
    def logits(distribution: Any) -> Tensor:
        """The log-odds of a success, which are finite even if it is certain or impossible."""
        return _logit(_strictly_inside(distribution.probs))

    @staticmethod
    def probs(distribution: Any) -> Tensor:
        """The chance of a success."""
        return logits_to_probs(distribution.logits, is_binary=True)


_lazy_binary_logits = lazy_property(BinaryChance.logits)
_lazy_binary_probs = lazy_property(BinaryChance.probs)


def _enumerated(values: Tensor, batch_shape: _Shape, expand: bool) -> Tensor:
    """The work of `enumerate_support`, from the values along a first dimension."""
    count, *event_shape = values.shape
    values = values.view(count, *[1] * len(batch_shape), *event_shape)
    return values.expand(count, *batch_shape, *event_shape) if expand else values


def _log_diagonal_sum(matrix: Tensor) -> Tensor:
    """The log-determinant of triangular matrices."""
    return matrix.diagonal(0, -2, -1).log().sum(-1)


def _identity_like(matrix: Tensor) -> Tensor:
    """An identity matrix with as many columns as `matrix`."""
    return torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)

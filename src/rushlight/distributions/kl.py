"""The Kullback-Leibler divergence, chosen by the types of two distributions."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import rushlight as torch
from rushlight import Tensor

from .distribution import Distribution

__all__ = ["kl_divergence", "register_kl"]

_Rule = TypeVar("_Rule", bound=Callable[[Any, Any], Tensor])
_Pair = tuple[type, type]

_KL_REGISTRY: dict[_Pair, Any] = {}
_KL_MEMOIZE: dict[_Pair, Any] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Rule], _Rule]:
    """A decorator for the function that computes the divergence between these two types."""
    for kind in (type_p, type_q):
        if not isinstance(kind, type):
            raise TypeError(f"register_kl expects subclasses of Distribution, but got {kind}")

    def register(rule: _Rule) -> _Rule:
        _KL_REGISTRY[type_p, type_q] = rule
        _KL_MEMOIZE.clear()
        return rule

    return register


def _dispatch_kl(type_p: type, type_q: type) -> Any:
    """The most specific rule, or NotImplemented. Where two compete, `type_p` decides."""

    def distance(kind: type, base: type) -> int:
        return kind.__mro__.index(base) if base in kind.__mro__ else len(kind.__mro__)

    ranks = {
        (p, q): (distance(type_p, p), distance(type_q, q))
        for p, q in _KL_REGISTRY
        if issubclass(type_p, p) and issubclass(type_q, q)
    }
    if not ranks:
        return NotImplemented
    by_p = min(ranks, key=lambda pair: ranks[pair])
    by_q = min(ranks, key=lambda pair: ranks[pair][::-1])
    if _KL_REGISTRY[by_p] is not _KL_REGISTRY[by_q]:
        warnings.warn(
            f"Ambiguous kl_divergence({type_p.__name__}, {type_q.__name__}). Please "
            f"register_kl({by_p[0].__name__}, {by_q[1].__name__})",
            RuntimeWarning,
            stacklevel=3,
        )
    return _KL_REGISTRY[by_p]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of `p.log_prob(x) - q.log_prob(x)` for `x` drawn from `p`, in closed form."""
    pair = type(p), type(q)
    rule = _KL_MEMOIZE.get(pair)
    if rule is None:
        rule = _KL_MEMOIZE[pair] = _dispatch_kl(*pair)
    if rule is NotImplemented:
        raise NotImplementedError(
            f"No KL(p || q) is implemented for p type {pair[0].__name__} "
            f"and q type {pair[1].__name__}"
        )
    return rule(p, q)


# Libraries import these three from PyTorch's module.
def _infinite_like(tensor: Tensor) -> Tensor:
    return torch.full_like(tensor, math.inf)


def _x_log_x(tensor: Tensor) -> Tensor:
    return tensor.xlogy(tensor)


def _batch_trace_XXT(bmat: Tensor) -> Tensor:
    return bmat.square().sum((-2, -1))

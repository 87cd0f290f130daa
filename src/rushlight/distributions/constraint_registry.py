"""Transforms from unconstrained numbers to the region of a constraint.

`biject_to(constraint)` is one to one and has a log-determinant, as MCMC needs.
`transform_to(constraint)` may have neither, and is cheaper and better suited to optimisers.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from rushlight import Tensor

from . import constraints, transforms
from .constraints import Constraint
from .transforms import AffineTransform, ComposeTransform, ExpTransform, Transform

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]

_Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    """A table from types of constraint to functions that make their transforms."""

    def __init__(self) -> None:
        self._registry: dict[type, _Factory] = {}
        super().__init__()

    def register(self, constraint: Any, factory: _Factory | None = None) -> Any:
        """Use `factory` for a constraint's type. Without `factory`, this is a decorator."""
        if factory is None:
            return partial(self.register, constraint)
        kind = type(constraint) if isinstance(constraint, Constraint) else constraint
        if not isinstance(kind, type) or not issubclass(kind, Constraint):
            raise TypeError(f"Expected a Constraint or a subclass of it, but got {constraint}")
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: Constraint) -> Transform:
        """The transform to the region of `constraint`."""
        factory = self._registry.get(type(constraint))
        if factory is None:
            raise NotImplementedError(f"Cannot transform {type(constraint).__name__} constraints")
        return factory(constraint)


def _above(constraint: Any) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(constraint.lower_bound, 1)])


def _below(constraint: Any) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(constraint.upper_bound, -1)])


def _between(constraint: Any) -> Transform:
    low, high = constraint.lower_bound, constraint.upper_bound
    if not isinstance(low, Tensor) and not isinstance(high, Tensor) and (low, high) == (0, 1):
        return transforms.SigmoidTransform()
    return ComposeTransform([transforms.SigmoidTransform(), AffineTransform(low, high - low)])


def _common_registry() -> ConstraintRegistry:
    registry = ConstraintRegistry()
    factories: dict[Any, _Factory] = {
        constraints.real: lambda _: transforms.identity_transform,
        constraints.greater_than: _above,
        constraints.greater_than_eq: _above,
        constraints.less_than: _below,
        constraints.interval: _between,
        constraints.half_open_interval: _between,
        constraints.corr_cholesky: lambda _: transforms.CorrCholeskyTransform(),
        constraints.independent: lambda whole: transforms.IndependentTransform(
            registry(whole.base_constraint), whole.reinterpreted_batch_ndims
        ),
        constraints.cat: lambda whole: transforms.CatTransform(
            map(registry, whole.cseq), whole.dim, whole.lengths
        ),
        constraints.stack: lambda whole: transforms.StackTransform(
            map(registry, whole.cseq), whole.dim
        ),
    }
    for constraint, factory in factories.items():
        registry.register(constraint, factory)
    return registry


biject_to = _common_registry()
biject_to.register(constraints.simplex, lambda _: transforms.StickBreakingTransform())

transform_to = _common_registry()
transform_to.register(constraints.simplex, lambda _: transforms.SoftmaxTransform())
transform_to.register(constraints.lower_cholesky, lambda _: transforms.LowerCholeskyTransform())
for _definite in (constraints.positive_definite, constraints.positive_semidefinite):
    transform_to.register(_definite, lambda _: transforms.PositiveDefiniteTransform())

"""Factories of evenly spaced values and identity matrices."""

from __future__ import annotations

from functools import partial

from .._declare import (
    Kind,
    Operand,
    Options,
    Scalar,
    Tensor,
    native,
)

factory = partial(native, method=False, out="flat", kind=Kind.Factory)


@factory(name="arange")
def arange_from_zero(end: Scalar, **options: Options) -> Tensor:
    """The values from `start`, or zero, `step` apart and short of `end`. Integers give int64."""


@factory()
def arange(start: Scalar, end: Scalar, step: Scalar = 1, **options: Options) -> Tensor: ...


@factory(kind=Kind.Opaque)
def linspace(start: Operand, end: Operand, steps: int, **options: Options) -> Tensor:
    """`steps` evenly spaced values, the first `start` and the last `end`."""


@factory(out=False)
def scalar_tensor(s: Scalar, **options: Options) -> Tensor:
    """A tensor without dimensions, of the default floating dtype unless another is given."""


@factory(name="eye", out="sets_dtype")
def square_eye(n: int, **options: Options) -> Tensor:
    """A matrix of `n` rows and `m` columns, or `n`, with ones on its diagonal and else zeros."""


@factory(out="sets_dtype")
def eye(n: int, m: int, **options: Options) -> Tensor: ...


@factory(name="_triangle_indices", cpp_name="triangle_indices", public=False, out=False)
def triangle_indices(row: int, col: int, offset: int, upper: bool, **options: Options) -> Tensor:
    """`triu_indices` or `tril_indices`."""

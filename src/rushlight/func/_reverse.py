"""Derivatives by reverse mode. Arguments and results may be nested containers of tensors."""

from __future__ import annotations

import functools
from typing import Any

from ._arguments import Function, Positions, check_chunk_size, choose
from ._trace import Trace


def grad_and_value(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """A function that returns the gradient of the scalar `func`, and what `func` returned."""

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        trace = Trace("grad", *choose(func, argnums, args, kwargs), has_aux)
        return trace.gradient(), trace.with_aux(trace.value())

    return differentiated


def grad(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """A function that returns the gradient of the scalar `func` for the arguments at `argnums`.

    With `has_aux`, `func` returns (scalar, aux), and the result is (gradient, aux).
    """

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        trace = Trace("grad", *choose(func, argnums, args, kwargs), has_aux)
        return trace.with_aux(trace.gradient())

    return differentiated


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> Any:
    """`func(*primals)`, and a function that multiplies cotangents by its Jacobian."""
    trace = Trace("vjp", lambda args: func(*args), primals, has_aux)
    for output in trace.outputs:
        if not (output.is_floating_point() or output.is_complex()):
            raise RuntimeError("vjp: every output must be a floating-point or complex Tensor")
    return trace.with_aux(trace.value(), trace.pull_back)


def jacrev(
    func: Function, argnums: Positions = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """A function that returns the Jacobian of `func`.

    One backward pass takes all of its rows, or `chunk_size` of them. With 1, nothing is batched.
    """
    check_chunk_size(chunk_size)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        trace = Trace("jacrev", *choose(func, argnums, args, kwargs), has_aux)
        return trace.with_aux(trace.jacobian(chunk_size))

    return differentiated

"""Derivatives as functions. Arguments and results may be nested containers of tensors."""

from __future__ import annotations

import functools
from typing import Any

from .._C import default_generator
from ._trace import Function, Positions, Trace, trace_at
from ._vmap import check_chunk_size, check_randomness, has_drawn_since


def grad_and_value(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """A function that returns the gradient of the scalar `func`, and what `func` returned."""

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        trace = trace_at("grad", func, argnums, has_aux, args, kwargs)
        return trace.gradient(), trace.with_aux(trace.value())

    return differentiated


def grad(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """A function that returns the gradient of the scalar `func` for the arguments at `argnums`.

    With `has_aux`, `func` returns (scalar, aux), and the result is (gradient, aux).
    """

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        trace = trace_at("grad", func, argnums, has_aux, args, kwargs)
        return trace.with_aux(trace.gradient())

    return differentiated


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> Any:
    """`func(*primals)`, and a function that multiplies cotangents by its Jacobian."""
    trace = Trace("vjp", lambda args: func(*args), primals, has_aux)
    for output in trace.outputs:
        if not (output.is_floating_point() or output.is_complex()):
            raise RuntimeError("vjp: every output must be a floating-point or complex Tensor")
    return trace.with_aux(trace.value(), trace.pull_back)


def jvp(
    func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> Any:
    """`func(*primals)`, and the product of its Jacobian and `tangents`.

    It takes two backward passes, so every operation in `func` needs a second derivative.
    """
    if not isinstance(primals, tuple) or not isinstance(tangents, tuple):
        raise RuntimeError("jvp: Expected primals and tangents to be tuples")
    trace = Trace("jvp", lambda args: func(*args), primals, has_aux)
    return trace.with_aux(trace.value(), trace.pushing(strict)(*tangents))


def linearize(func: Function, *primals: Any) -> tuple[Any, Function]:
    """`func(*primals)`, and a function that gives each `jvp` there for one backward pass."""
    trace = Trace("linearize", lambda args: func(*args), primals, False)
    return trace.value(), trace.pushing()


def jacrev(
    func: Function, argnums: Positions = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """A function that returns the Jacobian of `func`, a row at a time."""
    check_chunk_size(chunk_size)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        trace = trace_at("jacrev", func, argnums, has_aux, args, kwargs)
        return trace.with_aux(trace.jacobian(is_forward=False))

    return differentiated


def jacfwd(
    func: Function, argnums: Positions = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """A function that returns the Jacobian of `func`, by columns if they are fewer than its rows.

    `func` runs once, so it may draw random numbers only with `randomness="same"`.
    """
    check_randomness(randomness)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        rng_state = default_generator.get_state()
        trace = trace_at("jacfwd", func, argnums, has_aux, args, kwargs)
        if randomness != "same" and has_drawn_since(rng_state):
            raise RuntimeError("jacfwd: a random operation needs randomness='same'")
        return trace.with_aux(trace.jacobian(is_forward=True))

    return differentiated


def hessian(func: Function, argnums: Positions = 0) -> Function:
    """A function that returns the Jacobian of the Jacobian of `func`."""
    return jacfwd(jacrev(func, argnums), argnums)

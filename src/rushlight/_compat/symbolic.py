"""What traced code uses in place of Python's numbers and branches. Eagerly, they are those."""

from __future__ import annotations

import math

from .._core.define import submodule_composite
from .absent import Absent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any


class SymInt(Absent):
    """An int that is known only as a formula, while code is traced."""

    __module__ = "rushlight"


class SymFloat(Absent):
    """A float that is known only as a formula, while code is traced."""

    __module__ = "rushlight"


class SymBool(Absent):
    """A bool that is known only as a formula, while code is traced."""

    __module__ = "rushlight"


@submodule_composite()
def sym_int(a: Any) -> int:
    """`int(a)`."""
    return int(a)


@submodule_composite()
def sym_float(a: Any) -> float:
    """`float(a)`."""
    return float(a)


@submodule_composite()
def sym_not(a: Any) -> bool:
    """`not a`."""
    return not a


@submodule_composite()
def sym_sqrt(a: float) -> float:
    """`math.sqrt(a)`."""
    return math.sqrt(a)


@submodule_composite()
def sym_sum(args: Any, *more: Any) -> Any:
    """The sum of a sequence, or of several numbers."""
    return sum(more, args) if more or isinstance(args, int | float) else sum(args)


@submodule_composite()
def sym_max(a: Any, b: Any) -> Any:
    """The greater number, as a float if either is one."""
    return float(max(a, b)) if isinstance(a, float) or isinstance(b, float) else max(a, b)


@submodule_composite()
def sym_min(a: Any, b: Any) -> Any:
    """The lesser number, as a float if either is one."""
    return float(min(a, b)) if isinstance(a, float) or isinstance(b, float) else min(a, b)


@submodule_composite()
def sym_ite(b: bool, t: Any, f: Any) -> Any:
    """`t if b else f`."""
    return t if b else f


def cond(
    pred: Any,
    true_fn: Callable[..., Any],
    false_fn: Callable[..., Any],
    operands: Sequence[Any] = (),
) -> Any:
    """Call one of two functions on the operands."""
    return (true_fn if pred else false_fn)(*operands)


def while_loop(
    cond_fn: Callable[..., Any], body_fn: Callable[..., Any], carried_inputs: Sequence[Any]
) -> Sequence[Any]:
    """Replace the carried values by `body_fn` of them for as long as `cond_fn` of them holds."""
    while cond_fn(*carried_inputs):
        carried_inputs = body_fn(*carried_inputs)
    return carried_inputs


@submodule_composite()
def _assert(condition: Any, message: str) -> None:
    """An assertion that `python -O` keeps."""
    if not condition:
        raise AssertionError(message)


def _check(cond: bool, message: Callable[[], str] | None = None) -> None:
    """Raise RuntimeError, with the text that `message` makes, unless `cond` holds."""
    if not cond:
        raise RuntimeError(message() if message else "Expected cond to be True, but got False")

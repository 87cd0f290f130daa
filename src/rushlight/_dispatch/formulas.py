"""What C++ finds by name: the formulas that are shorter in Python, and the decompositions.

It calls them beneath the gate, on plain tensors (csrc/ops/formulas.h). A node's formula takes which
inputs need a gradient, the outputs' gradients (None where unused), the saved tensors and any
options. It returns one gradient for each input.
"""

from __future__ import annotations

from .._C import Tensor, _primitive, _with_formula
from .._loading import callbacks
from .._loading.callbacks import FORMULA_MODULES
from .._loading.lazy_modules import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])


_FORMULAS: dict[str, Callable[..., Any]] = {}
_DECOMPOSITIONS: dict[str, Callable[..., Any]] = {}


def formula(name: str | None = None) -> Callable[[Function], Function]:
    """Register a function under `name`, which is that of its node, or else under its own."""

    def register(function: Function) -> Function:
        _FORMULAS[name or function.__name__] = function
        return function

    return register


def formula_named(name: str) -> Callable[..., Any]:
    for home in FORMULA_MODULES:
        if name in _FORMULAS:
            break
        load(home)
    return _FORMULAS[name]


def formula_for_batches(name: str) -> Callable[..., Any]:
    """A node's formula under `vmap`. Its first `count` arguments hold batches of `size`."""

    def run(size: int, count: int, *args: Any) -> Any:
        formula, rest = formula_named(name), args[count:]
        return callbacks.call_over_batch(size, lambda *first: formula(*first, *rest), args[:count])

    return run


def decomposition_named(identifier: str) -> Callable[..., Any]:
    if identifier not in _DECOMPOSITIONS:
        _DECOMPOSITIONS[identifier] = _primitive(identifier).decomposition
    return _DECOMPOSITIONS[identifier]


def with_derivative(
    node_name: str,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    saved: Sequence[Tensor],
    *options: int,
) -> tuple[Tensor, ...]:
    """`outputs`, whose derivative is the formula of `node_name`. Call it inside a primitive."""
    if len(inputs) == 1 and not inputs[0].requires_grad:
        return tuple(outputs)
    return _with_formula(node_name, inputs, outputs, saved, options)

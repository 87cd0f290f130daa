"""Backward passes from several tensors, and the rarer forms of `grad`."""

from __future__ import annotations

import rushlight as torch

from .. import _C
from .._C import Node, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: Any = None,
    inputs: Any = None,
) -> None:
    """`Tensor.backward` from several tensors at once, each weighted by its `grad_tensors`."""
    if grad_variables is not None:
        if grad_tensors is not None:
            raise RuntimeError("backward(): pass grad_tensors or its old name grad_variables")
        grad_tensors = grad_variables
    retain = create_graph if retain_graph is None else retain_graph
    _C._run_engine(tensors, grad_tensors, inputs, bool(retain), bool(create_graph), True)


def keyed_like(inputs: dict[Any, Any], gradients: tuple[Any, ...]) -> dict[Any, Any]:
    from collections import OrderedDict

    kind = OrderedDict if isinstance(inputs, OrderedDict) else dict
    return kind(zip(inputs, gradients, strict=True))


def _as_tuple(values: Any) -> tuple[Any, ...]:
    is_edge = isinstance(values, tuple) and values and isinstance(values[0], Node)
    if values is None or is_edge or isinstance(values, Tensor):
        return (values,)
    return tuple(values.values() if isinstance(values, dict) else values)


def batched_gradients(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any,
    retain_graph: bool,
    create_graph: bool,
    allow_unused: bool,
    materialize: bool,
) -> Any:
    """`grad` once for each index of the first dimension of `grad_outputs`."""
    roots, wanted, seeds = _as_tuple(outputs), _as_tuple(inputs), _as_tuple(grad_outputs)
    counts = {len(seed) if isinstance(seed, Tensor) and seed.ndim else None for seed in seeds}
    count = counts.pop() if len(counts) == 1 else None
    if count is None:
        raise RuntimeError(
            "grad(): with is_grads_batched=True, grad_outputs must be tensors whose first "
            "dimensions have one size"
        )
    # An empty batch still takes one pass, for the shapes of the results.
    batches = list(zip(*seeds, strict=True)) or [tuple(seed.sum(0) for seed in seeds)]
    rows = [
        _C.grad(
            roots,
            wanted,
            batch,
            retain_graph or index + 1 < count,
            create_graph,
            allow_unused=allow_unused,
            materialize_grads=materialize,
        )
        for index, batch in enumerate(batches)
    ]
    stacked = tuple(
        None if column[0] is None else torch.stack(column)[:count]
        for column in zip(*rows, strict=True)
    )
    return keyed_like(inputs, stacked) if isinstance(inputs, dict) else stacked

"""Backward passes from several tensors."""

from __future__ import annotations

from .. import _C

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

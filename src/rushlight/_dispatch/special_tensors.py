"""What becomes of a call beneath the last handler, if an argument is still not a plain tensor."""

from __future__ import annotations

from _thread import RLock

from .._C import Tensor, _Primitive
from .._loading import callbacks
from .primitives import map_tensors, tensors_in, written_by
from .torch_dispatch import dispatches

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Backward passes on other threads may be adding to the same `.grad`.
_accumulating = RLock()


def call_on_wrappers(op: _Primitive, *args: Any) -> Any:
    """For a wrapper that no handler claimed, or a subclass with a `__torch_dispatch__`."""
    # The usual call on a sparse tensor, for which the searches below would double the cost.
    dispatch = getattr(getattr(args[0], "_payload", None), "dispatch", None)
    if dispatch and not hasattr(op, "operator"):
        return dispatch(op, *args)
    if any(isinstance(tensor._payload, Tensor) for tensor in tensors_in(args)):
        raise RuntimeError(
            f"{op.name}: a tensor may have escaped from inside a function being vmapped. Return it "
            "from that function, rather than storing it elsewhere"
        )
    if any(map(dispatches, tensors_in(args))):
        return callbacks.call_on_subclasses(op, *args)
    # The kernel of an operator is in Python, and takes wrappers as they are.
    if not hasattr(op, "operator"):
        for tensor in tensors_in(args):
            if dispatch := getattr(tensor._payload, "dispatch", None):
                return dispatch(op, *args)
        if op.kind != "Graph":
            raise NotImplementedError(
                f"{op.name}: a tensor without memory has no __torch_dispatch__"
            )
    return op.run(*args)


def accumulate_wrapper(tensor: Tensor, gradient: Tensor, creates_graph: bool) -> None:
    """`tensor.grad += gradient`, where one of the three is a wrapper."""
    with _accumulating:
        if (total := tensor.grad) is None:
            tensor.grad = gradient.clone()
        elif creates_graph or (total._payload is not None and gradient._payload is None):
            tensor.grad = total + gradient
        else:
            total.add_(gradient)


def _hand_back(op: _Primitive, result: Any, written: list[Tensor]) -> Any:
    """Move the result of a call on substitutes into the tensors that the caller gave for it."""
    if not written:
        return result
    for target, part in zip(written, tensors_in(result), strict=False):
        if target is not part:
            if not op.mutates:
                target.resize_(part.shape)
            target.copy_(part)
    return type(result)(written) if isinstance(result, tuple) else written[0]


def write_to_lazy_view(op: _Primitive, *args: Any) -> Any:
    """For a call that may write to a conjugate or negated view."""
    resolved = map_tensors(lambda tensor: tensor.resolve_conj().resolve_neg(), args)
    return _hand_back(op, op(*resolved), written_by(op, args))

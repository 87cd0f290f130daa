"""Backward passes under transforms.

The graph is recorded beneath every handler, on plain tensors. A transform's rule for `_run_engine`
says a pass over its own tensors as passes over those, and the other entry points come down to it.
"""

from __future__ import annotations

from collections import OrderedDict

from .. import _C
from .._C import Node, Tensor
from .primitives import primitive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def age_of(tensor: Any) -> int:
    """A number that is greater for a later node. A gradient edge has one too."""
    node = tensor.grad_fn if isinstance(tensor, Tensor) else tensor[0]
    return 0 if node is None else node._sequence_nr()


class Tracking:
    """The time in which a function is recorded for the derivatives of some of its inputs.

    It turns recording on, and afterwards only what is outside it counts as requiring grad.
    """

    def __init__(self) -> None:
        self.leaves: list[Tensor] = []
        self.levels: list[Any] = []  # of `vmap`, which have an `end_tracking`
        self.has_spread = False  # whether an anchor is a sample where its input was not

    def __enter__(self) -> Tracking:
        self._mode = _C.inference_mode(False)
        self._mode.__enter__()
        self.start = _C._next_node_number()
        return self

    def __exit__(self, *exception: Any) -> None:
        for level in self.levels:
            level.end_tracking()
        self._mode.__exit__(*exception)
        for leaf in self.leaves:
            leaf.requires_grad_(False)


@primitive("Graph", calls_back=True)
def track(inputs: Sequence[Tensor], tracking: Tracking) -> tuple[Tensor, ...]:
    """An anchor for each input: its values, under a new node. An anchor must not be written to."""
    anchors = []
    for x in inputs:
        if x.requires_grad:
            anchors.append(x.clone())
        else:
            leaf = (x.clone() if x.is_inference() else x.detach()).requires_grad_()
            tracking.leaves.append(leaf)
            anchors.append(leaf[...])
    return tuple(anchors)


@primitive("Graph")
def release(input: Tensor, start: int) -> Tensor:
    """`input`, without a history that leads only to what a tracking from `start` made."""
    if input.requires_grad and not (_C.is_grad_enabled() and _C._reaches_leaf(input, start)):
        return input.detach()
    return input


def as_list(values: Any) -> list[Any]:
    """One tensor or gradient edge, or any iterable of them. The values of a dict count."""
    is_edge = isinstance(values, tuple) and values and isinstance(values[0], Node)
    if is_edge or isinstance(values, Tensor):
        return [values]
    return list(values.values() if isinstance(values, dict) else values)


def seeds_for(outputs: list[Any], given: Any) -> list[Any]:
    """The gradient of each output. That of a single real value may be left out."""
    seeds = [None] * len(outputs) if given is None else as_list(given)
    if len(seeds) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} tensors and {len(seeds)} gradients")
    for index, output in enumerate(outputs):
        if seeds[index] is None and isinstance(output, Tensor):
            if output.numel() != 1 or output.is_complex():
                raise RuntimeError(
                    "a gradient is implicitly created only for real scalar outputs, not for "
                    f"{output.dtype} {list(output.shape)}"
                )
            seeds[index] = _C.ones_like(output)
    return seeds


def keyed_like(inputs: dict[Any, Any], gradients: Sequence[Any]) -> dict[Any, Any]:
    kind = OrderedDict if isinstance(inputs, OrderedDict) else dict
    return kind(zip(inputs, gradients, strict=True))


def backward_from(input: Tensor, gradient: Any, retain: Any, create: Any, inputs: Any) -> None:
    """`Tensor.backward` over `_run_engine`."""
    retains = bool(create if retain is None else retain)
    _C._run_engine(input, gradient, inputs, retains, bool(create), True)


def gradients_of(
    outputs: Any,
    inputs: Any,
    seeds: Any,
    retain: Any,
    create: Any,
    only_inputs: bool,
    allow_unused: Any,
    is_batched: Any,
    materialize: Any,
) -> Any:
    """`autograd.grad` over `_run_engine`."""
    if materialize and allow_unused is False:
        raise ValueError("grad(): allow_unused must be True or None when materialize_grads=True")
    wanted, batch = as_list(inputs), (len(as_list(seeds)[0]),) if is_batched else ()
    retains = bool(create if retain is None else retain)
    found = list(_C._run_engine(outputs, seeds, wanted, retains, bool(create), False, *batch))
    for index, gradient in enumerate(found):
        if gradient is None and materialize:
            found[index] = wanted[index].new_zeros((*batch, *wanted[index].shape))
        elif gradient is None and not allow_unused:
            raise RuntimeError(
                f"The differentiated Tensor at index {index} appears to not have been used in "
                "the graph. Set allow_unused=True if this is the desired behavior."
            )
    return keyed_like(inputs, found) if isinstance(inputs, dict) else tuple(found)


def total(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    """A sum in which None stands for zeros."""
    if first is None or second is None:
        return second if first is None else first
    return first + second

"""The controls of autograd."""

from __future__ import annotations

from functools import partial

from .._declare import Kind, Nested, Tensor, native

control = partial(native, lazy_bits=True)
control_method = partial(control, function=False)
private = partial(control, public=False, method=False)


@private(name="_run_engine", cpp_name="run_engine", kind=Kind.Graph, calls_back=True)
def run_engine(
    outputs: Nested,
    grad_outputs: Nested | None,
    inputs: Nested | None,
    retain_graph: bool,
    create_graph: bool,
    accumulate: bool,
    batch_size: int = -1,
) -> tuple[Tensor, ...]:
    """Run a backward pass. Unless it accumulates, return the gradient of each input, or None.

    With a `batch_size`, every gradient has a first dimension of that size.
    """


@control_method(name="backward", cpp_name="backward_from", kind=Kind.Graph, calls_back=True)
def backward_from(
    input: Tensor,
    gradient: Nested | None = None,
    retain_graph: object | None = None,
    create_graph: object | None = None,
    inputs: Nested | None = None,
) -> None:
    """Add this tensor's gradient to `.grad` of every leaf behind it, or of `inputs` alone.

    `gradient` weights the elements, and may be left out for a single real value. The graph's saved
    tensors are freed unless `retain_graph`, which defaults to `create_graph`.
    """


@private(name="grad", cpp_name="gradients_of", kind=Kind.Graph, calls_back=True)
def gradients_of(
    outputs: Nested,
    inputs: Nested,
    grad_outputs: Nested | None = None,
    retain_graph: object | None = None,
    create_graph: object | None = None,
    only_inputs: bool = True,
    allow_unused: object | None = None,
    is_grads_batched: object | None = None,
    materialize_grads: object | None = None,
) -> object:
    """The gradient of `outputs`, weighted by `grad_outputs`, for each of `inputs`.

    No `.grad` changes. An input that the outputs do not depend on is an error, unless
    `allow_unused` (it gets None) or `materialize_grads` (zeros). With `is_grads_batched`, the
    first dimension of `grad_outputs` is a batch of them, which one pass takes together.
    """


@control_method(kind=Kind.Graph)
def requires_grad_(input: Tensor, requires_grad: bool = True) -> Tensor:
    """Say whether autograd should follow this leaf."""


@control(kind=Kind.Graph)
def detach_(input: Tensor) -> Tensor:
    """Drop this tensor's history, which makes it a leaf. A view cannot be detached in place."""


@control_method(kind=Kind.Graph)
def retain_grad(input: Tensor) -> None:
    """Have backward passes fill `.grad` of this tensor, even if it is not a leaf."""


@private(name="_as_subclass", cpp_name="view_of_class", kind=Kind.Graph, overridable=False)
def view_of_class(cls: object, data: Tensor) -> Tensor:
    """A view of all of `data`, with its history, that is an instance of `cls`."""


@private(name="_accumulate_grad", cpp_name="accumulate_retained", kind=Kind.Control)
def accumulate_retained(input: Tensor, gradient: Tensor) -> None:
    """Add `gradient` to `input.grad`."""


@private(name="_gradient_edge", cpp_name="edge_object", kind=Kind.Control)
def edge_object(input: Tensor) -> object:
    """The node that receives the gradient of `input`, and which of its outputs that is."""


@private(name="_reaches_leaf", cpp_name="reaches_leaf", kind=Kind.Graph, overridable=False)
def reaches_leaf(input: Tensor, since: int = 0) -> bool:
    """Whether the history of `input` leads to a leaf that requires grad, or to before `since`."""


@private(name="_next_node_number", cpp_name="next_node_number", kind=Kind.Control)
def next_node_number() -> int:
    """A number between the `_sequence_nr` of every node so far and that of every later one."""


@private(name="_increment_version", cpp_name="increment_version", kind=Kind.Control)
def increment_version(input: Tensor) -> None:
    """Tell autograd that the tensor was written to."""


@private(name="_set_anomaly_mode", cpp_name="set_anomaly_mode", kind=Kind.Control)
def set_anomaly_mode(enabled: bool) -> None:
    """Have every thread report new nodes and their gradients to `autograd.anomaly_mode`."""


@private(name="_count_saved_tensor_hooks", cpp_name="count_saved_tensor_hooks", kind=Kind.Control)
def count_saved_tensor_hooks(change: int) -> None:
    """While the changes add up to more than zero, `autograd.graph` sees every saved tensor."""


@private(name="_set_grad_enabled", cpp_name="set_grad_mode", kind=Kind.Control)
def set_grad_mode(enabled: bool) -> None:
    """Turn recording on or off for this thread."""


@native(
    name="is_grad_enabled",
    cpp_name="grad_mode",
    expression="grad_state().enabled",
    kind=Kind.Control,
)
def grad_mode() -> bool:
    """Whether this thread records operations for autograd."""


@native(
    name="is_inference_mode_enabled",
    cpp_name="inference_state",
    expression="grad_state().inference",
    kind=Kind.Control,
)
def inference_state() -> bool:
    """Whether this thread is in inference mode."""


@private(
    name="_apply_bound", cpp_name="apply_bound", calls_back=True, overridable=False, kind=Kind.Graph
)
def apply_bound(function: object, arguments: Nested, sets_up: bool) -> object:
    """`Function.apply` of a tuple of arguments."""


# What the properties call for a tensor that is not ordinary.


@private(name="_get_data", cpp_name="get_data", kind=Kind.Graph)
def get_data(input: Tensor) -> Tensor:
    """`input.data`."""


@private(name="_set_data", cpp_name="set_data", kind=Kind.Graph)
def set_data(input: Tensor, value: object) -> None:
    """`input.data = value`."""


@private(name="_get_grad", cpp_name="get_grad", kind=Kind.Graph)
def get_grad(input: Tensor) -> Tensor:
    """`input.grad`."""


@private(name="_set_grad", cpp_name="set_grad", kind=Kind.Graph)
def set_grad(input: Tensor, value: object) -> None:
    """`input.grad = value`."""


@private(name="_set_requires_grad", cpp_name="set_requires_grad", kind=Kind.Graph)
def set_requires_grad(input: Tensor, value: object) -> None:
    """`input.requires_grad = value`."""

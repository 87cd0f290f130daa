"""The controls of autograd."""

from __future__ import annotations

from ._declare import Meta, Tensor, native


@native(name="_run_engine", cpp_name="run_engine", public=False, meta=Meta.HANDLED, lazy_bits=True)
def run_engine(
    outputs: object,
    grad_outputs: object | None,
    inputs: object | None,
    retain_graph: bool,
    create_graph: bool,
    accumulate: bool,
) -> tuple[Tensor, ...]:
    """Run a backward pass. Unless it accumulates, return the gradient of each input, or None."""


@native(function=False, meta=Meta.HANDLED, lazy_bits=True)
def requires_grad_(input: Tensor, requires_grad: bool = True) -> Tensor:
    """Say whether autograd should follow this leaf."""


@native(name="_set_grad_enabled", cpp_name="set_grad_mode", public=False)
def set_grad_mode(enabled: bool) -> None:
    """Turn recording on or off for this thread."""


@native(name="is_grad_enabled", cpp_name="grad_mode", expression="grad_state().enabled")
def grad_mode() -> bool:
    """Whether this thread records operations for autograd."""

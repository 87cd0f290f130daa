"""What training does to gradients and parameters, unknown to autograd.

Each does nothing, and returns None or False, unless its tensors are dense, laid out alike, and all
float32 or all float64. A step also writes to its state, and `step` counts it.
"""

from __future__ import annotations

from functools import partial

from .._declare import DECOMPOSITIONS, Kind, Tensor, native

private = partial(
    native, public=False, method=False, kind=Kind.Opaque, lazy_bits=True, checks_devices=True
)
clipping = partial(private, decomposition=f"{DECOMPOSITIONS}.clipping", writes=("grads",))
STATE = (
    "step",
    "momentum_buffer",
    "exp_avg",
    "exp_avg_sq",
    "max_exp_avg_sq",
    "square_avg",
    "grad_avg",
)
stepping = partial(private, mutates=True, writes=STATE, decomposition="optim._decompositions")


@clipping(name="_clip_gradient_norm", cpp_name="clip_gradient_norm")
def clip_gradient_norm(grads: list[Tensor], max_norm: float) -> Tensor:
    """Scale them to a joint 2-norm of at most `max_norm`, and return the norm that they had."""


@clipping(name="_clip_gradient_value", cpp_name="clip_gradient_value")
def clip_gradient_value(grads: list[Tensor], limit: float) -> bool:
    """Clamp them to within `limit` of zero."""


@stepping(name="_sgd_update", cpp_name="sgd_update")
def sgd_update(
    param: Tensor,
    grad: Tensor,
    momentum_buffer: Tensor | None,
    lr: float,
    momentum: float,
    dampening: float,
    weight_decay: float,
    nesterov: bool,
    maximize: bool,
) -> bool:
    """One step of `optim.SGD` for one parameter. With momentum, it needs the buffer."""


@stepping(name="_adam_update", cpp_name="adam_update")
def adam_update(
    param: Tensor,
    grad: Tensor,
    step: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    max_exp_avg_sq: Tensor | None,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
    decoupled_weight_decay: bool,
    maximize: bool,
) -> bool:
    """One step of `optim.Adam` for one parameter. With `max_exp_avg_sq`, it is AMSGrad."""


@stepping(name="_rmsprop_update", cpp_name="rmsprop_update")
def rmsprop_update(
    param: Tensor,
    grad: Tensor,
    step: Tensor,
    square_avg: Tensor,
    momentum_buffer: Tensor | None,
    grad_avg: Tensor | None,
    lr: float,
    alpha: float,
    eps: float,
    weight_decay: float,
    momentum: float,
    maximize: bool,
) -> bool:
    """One step of `optim.RMSprop` for one parameter. With `grad_avg`, it is centered."""

"""The native steps of _ops/nn/updates.py again, by the optimizers' general path."""

from __future__ import annotations

from typing import Any

from .. import _C
from .._C import Tensor
from ._per_parameter import _PerParameterOptimizer
from .adam import Adam
from .rmsprop import RMSprop
from .sgd import SGD


def _step(
    optimizer: type[_PerParameterOptimizer], identifier: str, args: Any, **derived: Any
) -> bool:
    """The declaration's parameters have the names that the state and the group use."""
    named = dict(zip(_C._primitive(identifier).positions, args, strict=True))
    param, grad = named.pop("param"), named.pop("grad")
    state = {name: value for name, value in named.items() if isinstance(value, Tensor)}
    with _C.no_grad():
        optimizer._step_parameter(param, grad, state, named | derived)
    return True


def sgd_update(*args: Any) -> bool:
    buffer, _, momentum = args[2:5]
    return (buffer is not None or momentum == 0) and _step(SGD, "sgd_update", args)


def adam_update(*args: Any) -> bool:
    largest, _, beta1, beta2 = args[5:9]
    return _step(Adam, "adam_update", args, betas=(beta1, beta2), amsgrad=largest is not None)


def rmsprop_update(*args: Any) -> bool:
    buffer, mean, *_, momentum, _ = args[4:]
    is_ready = buffer is not None or not momentum > 0
    return is_ready and _step(RMSprop, "rmsprop_update", args, centered=mean is not None)

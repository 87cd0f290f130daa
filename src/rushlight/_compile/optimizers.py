"""The library's own optimizers in a recording.

A replay calls their `step` itself, so it reads the learning rate, and all else, as they then are.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Tensor
from ..optim._per_parameter import _PerParameterOptimizer
from ..optim.optimizer import Optimizer
from .bytecode import Unrecordable
from .disabled import innermost
from .guards import Guards
from .stores import changed_containers

STEP = innermost(_PerParameterOptimizer.step)
ZERO_GRAD = Optimizer.zero_grad


def zero_grad(guards: Guards, optimizer: Any, set_to_none: Any) -> bool | None:
    """It reads the parameters of each group, and none of the options."""
    if not guards.is_known(optimizer):
        return False
    for group in guards.tables_in_list(guards.attributes(optimizer), "param_groups"):
        guards.read(group, "params")
    return None


def _snapshot(optimizer: Any) -> Callable[[], None]:
    """A function that puts the parameters and their state back as they are."""
    states = {param: dict(state) for param, state in optimizer.state.items()}
    tensors = [param for group in optimizer.param_groups for param in group["params"]]
    tensors += [x for state in states.values() for x in state.values() if isinstance(x, Tensor)]
    copies = [(tensor.data, tensor.data.clone()) for tensor in tensors]

    def restore() -> None:
        for data, copy in copies:
            data.copy_(copy)
        for param, state in list(optimizer.state.items()):
            state.clear()
            state.update(states.get(param, ()))
            if param not in states:
                del optimizer.state[param]

    return restore


def step(tape: _C._Tape, guards: Guards, optimizer: Any, closure: Any) -> Any:
    methods = ("_step_generally", "_step_parameter", "_update_parameter", "_initial_state")
    is_ours = all(getattr(optimizer, name).__module__.startswith("rushlight.") for name in methods)
    if closure is not None or not is_ours or not guards.is_known(optimizer):
        return False
    groups = optimizer.param_groups
    if any(group.get("differentiable") for group in groups):
        raise Unrecordable("an optimizer is differentiable")
    # Stores are replayed last, which is too late for these.
    read = {id(each) for each in (groups, *groups, *(g["params"] for g in groups))}
    read |= {id(optimizer.state), *map(id, optimizer.state.values())}
    is_set = {"param_groups", "state"} & guards.attributes(optimizer).overwritten
    if is_set or any(id(each) in read for each in changed_containers(guards)):
        raise Unrecordable("it changes an optimizer's options before its step")
    reference = guards.pin_weakly(optimizer)
    tape.begin_live(lambda: STEP(reference()), lambda: _snapshot(reference()))
    return tape.end_live

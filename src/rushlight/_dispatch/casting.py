"""The handler of autocast, which casts arguments as each operation's `autocast` policy says."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Tensor, _Primitive
from .._core.constants import DTYPES, dtype
from .handlers import AUTOCAST, Handler
from .primitives import map_tensors, tensors_in, written_by

FLOAT32 = DTYPES["float32"]
_CASTABLE = frozenset(DTYPES[name] for name in ("float32", "bfloat16", "float16"))


def is_castable(tensor: Tensor) -> bool:
    return tensor.dtype in _CASTABLE and not tensor.is_meta


class Caster(Handler):
    rank = AUTOCAST

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings
        # Off inside a composite, which chooses its own precision. Hiding this handler instead
        # would hide the transforms above it too.
        self.casts = True

    @staticmethod
    def rule_for(op: _Primitive) -> Callable[..., Any] | None:
        return Caster.cast_and_call if op.autocast else None

    def cast_and_call(self, op: _Primitive, *args: Any) -> Any:
        if self.casts and self.settings.enabled and not written_by(op, args):
            args = self.cast_all(op.autocast, args)
        return op(*args)

    def handle_composite(self, composite: Any, run: Any, args: Any, kwargs: Any) -> Any:
        if not (self.casts and self.settings.enabled):
            return run(args, kwargs)
        policy = composite.autocast if kwargs.get("out") is None else None
        if callable(policy):
            policy = policy(*args, **kwargs)
        if policy == "parts":
            return run(args, kwargs)
        self.casts = False
        try:
            return run(*self.cast_all(policy, (args, kwargs))) if policy else run(args, kwargs)
        finally:
            self.casts = True

    def cast_all(self, policy: str | None, values: Any) -> Any:
        if policy == "lower":
            target = self.settings.dtypes["cpu"]
        elif policy == "widest":
            found = {tensor.dtype for tensor in tensors_in(values) if is_castable(tensor)}
            target = found.pop() if len(found) == 1 else FLOAT32
        else:
            target = FLOAT32
        return map_tensors(lambda tensor: self.cast(tensor, target), values)

    def cast(self, tensor: Tensor, target: dtype) -> Tensor:
        if tensor.dtype is target or not is_castable(tensor):
            return tensor
        is_weight = tensor.requires_grad and tensor.is_leaf and tensor.dtype is FLOAT32
        if not (is_weight and self.settings.caches and self.settings.nesting):
            return tensor.to(target)
        # A cast is stale after a write, and carries only what was following the weight then.
        followers = _C.is_grad_enabled(), _C.is_inference_mode_enabled(), _C._handlers()
        state = target, tensor._version, followers
        entry = self.settings.cache.get(id(tensor))
        if entry is None or entry[1] != state:
            entry = self.settings.cache[id(tensor)] = tensor, state, tensor.to(target)
        return entry[2]

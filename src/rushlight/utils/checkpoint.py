"""Trading time for memory: part of the forward pass is run again during backward."""

from __future__ import annotations

import contextlib
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import rushlight as torch

from .. import _C
from .._C import Tensor, _is_checkpoint_valid
from .._dispatch.autocast import as_now as _as_now
from ..autograd.function import Function
from ..autograd.graph import saved_tensors_hooks

__all__ = [
    "CheckpointError",
    "CheckpointFunction",
    "check_backward_validity",
    "checkpoint",
    "checkpoint_sequential",
    "detach_variable",
    "get_device_states",
    "noop_context_fn",
    "set_checkpoint_early_stop",
    "set_device_states",
]


class CheckpointError(RuntimeError):
    """The second run of a checkpointed function did not save what the first did."""


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """`inputs`, with each tensor replaced by a new leaf over its memory."""
    return tuple(
        x.detach().requires_grad_(x.requires_grad) if isinstance(x, Tensor) else x for x in inputs
    )


def check_backward_validity(inputs: Iterable[Any]) -> None:
    """Warn if none of `inputs` requires grad, as a re-entrant checkpoint then has no backward."""
    if not any(isinstance(x, Tensor) and x.requires_grad for x in inputs):
        warnings.warn("None of the inputs have requires_grad=True", stacklevel=2)


def get_device_states(*args: Any) -> tuple[list[int], list[Tensor]]:
    """The accelerators that hold tensors among `args`, and their generators' states: none."""
    return [], []


def set_device_states(
    devices: Iterable[int], states: Iterable[Tensor], *, device_type: str | None = None
) -> None:
    """Restore what `get_device_states` gave, which is nothing, whatever the `device_type`."""
    if accelerators := list(devices):
        raise RuntimeError(f"set_device_states: Rushlight has no accelerators {accelerators}")


class _ThreadSettings(threading.local):
    early_stop: bool | None = None


_settings = _ThreadSettings()


@contextlib.contextmanager
def set_checkpoint_early_stop(enable: bool) -> Iterator[None]:
    """A context that overrides the `early_stop` of each `checkpoint` that this thread calls."""
    previous, _settings.early_stop = _settings.early_stop, enable
    try:
        yield
    finally:
        _settings.early_stop = previous


def noop_context_fn() -> tuple[Any, Any]:
    """Contexts that do nothing, for the first run and for the second."""
    return contextlib.nullcontext(), contextlib.nullcontext()


@contextlib.contextmanager
def _replaying(rng_state: Tensor | None, autocast: torch.autocast) -> Iterator[None]:
    current = torch.get_rng_state()
    try:
        if rng_state is not None:
            torch.set_rng_state(rng_state)
        with torch.enable_grad(), autocast:
            yield
    finally:
        if rng_state is not None:
            torch.set_rng_state(current)


def _lowering(was_watched: bool) -> contextlib.AbstractContextManager[Any]:
    """Under a dispatch mode, fused operations run in parts, and those save other tensors."""
    if not was_watched:
        return contextlib.nullcontext()
    from ._python_dispatch import BaseTorchDispatchMode

    return BaseTorchDispatchMode()


class CheckpointFunction(Function):
    """The re-entrant form: its backward runs the function, and a backward pass inside it."""

    @staticmethod
    def forward(
        ctx: Any, function: Callable[..., Any], preserve_rng_state: bool, *args: Any
    ) -> Any:
        check_backward_validity(args)
        ctx.function, ctx.autocast = function, _as_now()
        ctx.rng_state = torch.get_rng_state() if preserve_rng_state else None
        ctx.others = [None if isinstance(x, Tensor) else x for x in args]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in args))
        return function(*args)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("checkpoint: create_graph=True needs use_reentrant=False")
        if not _is_checkpoint_valid():
            # The inner pass would add to the `.grad` of leaves that were not asked for.
            raise RuntimeError("checkpoint: grad() and backward(inputs=) need use_reentrant=False")
        pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
        args = detach_variable(tuple(other if x is None else x for x, other in pairs))
        with _replaying(ctx.rng_state, ctx.autocast):
            outputs = ctx.function(*args)
        weighted = zip(outputs if isinstance(outputs, tuple) else [outputs], grads, strict=True)
        followed = [(y, grad) for y, grad in weighted if isinstance(y, Tensor) and y.requires_grad]
        if not followed:
            raise RuntimeError("checkpoint: none of the outputs has requires_grad=True")
        roots, seeds = zip(*followed, strict=True)
        torch.autograd.backward(roots, seeds)
        return None, None, *(x.grad if isinstance(x, Tensor) else None for x in args)


class _Slot:
    """Stands for one saved tensor. Its node owns it, so a recomputed value is freed with that."""

    value: Tensor | None = None
    version = 0

    def __init__(self, tensor: Tensor) -> None:
        self.metadata = (tensor.dtype, list(tensor.shape))


class _Finished(BaseException):
    """Ends the second run once it has made everything that is needed."""


class _Region:
    """The non-reentrant form: the graph is recorded as usual, with slots for its saved tensors."""

    def __init__(self, run: Callable[[], Any], arguments: Sequence[Any], early_stop: bool) -> None:
        self.run, self.early_stop = run, early_stop
        self.inputs = [x for x in arguments if isinstance(x, Tensor)]
        self.versions = self.input_versions()
        self.slots: list[weakref.ref[_Slot]] = []

    def input_versions(self) -> list[int]:
        return [x._version for x in self.inputs]

    def pack(self, tensor: Tensor) -> _Slot:
        slot = _Slot(tensor)
        self.slots.append(weakref.ref(slot))
        return slot

    def unpack(self, slot: _Slot) -> Tensor:
        if slot.value is None:
            self.recompute()
        if slot.value is None:
            raise CheckpointError("checkpoint: the second run saved fewer tensors than the first")
        if slot.value._version != slot.version:
            raise RuntimeError(
                "checkpoint: a tensor that backward needs was modified by an inplace operation"
            )
        return slot.value

    def recompute(self) -> None:
        if self.input_versions() != self.versions:
            raise RuntimeError("checkpoint: an input has been modified by an inplace operation")
        pending = self.slots[::-1]

        def refill(tensor: Tensor) -> Tensor:
            if not pending:
                raise CheckpointError(
                    "checkpoint: the second run saved more tensors than the first"
                )
            value = tensor.detach() if tensor.requires_grad else tensor
            if (slot := pending.pop()()) is not None:
                if (found := (tensor.dtype, list(tensor.shape))) != slot.metadata:
                    raise CheckpointError(
                        f"checkpoint: saved tensor {len(self.slots) - len(pending) - 1} was "
                        f"{slot.metadata}, and {found} in the second run"
                    )
                slot.value, slot.version = value, tensor._version
            if self.early_stop and not pending:
                raise _Finished
            return value

        with contextlib.suppress(_Finished), saved_tensors_hooks(refill, lambda value: value):
            self.run()


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], tuple[Any, Any]] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """`function(*args, **kwargs)`, keeping none of its intermediate values for backward.

    Prefer `use_reentrant=False`, which works with every form of `grad` and `backward`. The shapes
    of recomputed tensors are always checked, as kernels rely on them.
    """
    if determinism_check not in ("default", "none"):
        raise ValueError(
            f"determinism_check must be 'default' or 'none', not {determinism_check!r}"
        )
    if debug:
        raise NotImplementedError("checkpoint: debug=True is not supported")
    if use_reentrant is None:
        warnings.warn("checkpoint: pass use_reentrant, which is True by default", stacklevel=2)
    if use_reentrant or use_reentrant is None:
        if kwargs or context_fn is not noop_context_fn:
            raise ValueError(
                "checkpoint: keyword arguments and context_fn need use_reentrant=False"
            )
        return CheckpointFunction.apply(function, preserve_rng_state, *args)
    first_context, second_context = context_fn()
    rng_state = torch.get_rng_state() if preserve_rng_state else None
    autocast = _as_now()
    is_watched = any(hasattr(handler, "show") for handler in _C._handlers())

    def run_again() -> None:
        with _replaying(rng_state, autocast), _lowering(is_watched), second_context:
            function(*args, **kwargs)

    if _settings.early_stop is not None:
        early_stop = _settings.early_stop
    region = _Region(run_again, (*args, *kwargs.values()), early_stop)
    with saved_tensors_hooks(region.pack, region.unpack), first_context:
        return function(*args, **kwargs)


def checkpoint_sequential(
    functions: Any,
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Apply `functions` in turn, with every one of the `segments` but the last checkpointed."""
    layers = list(functions)
    if not 0 < segments <= len(layers):
        raise ValueError(f"cannot split {len(layers)} functions into {segments} segments")
    size = len(layers) // segments

    def run(first: int, last: int | None, value: Any) -> Any:
        for layer in layers[first:last]:
            value = layer(value)
        return value

    for first in range(0, size * (segments - 1), size):
        input = checkpoint(
            run,
            first,
            first + size,
            input,
            use_reentrant=use_reentrant,
            preserve_rng_state=preserve_rng_state,
        )
    return run(size * (segments - 1), None, input)

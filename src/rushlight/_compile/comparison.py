"""RUSHLIGHT_COMPILE=compare: each replay is rehearsed, and must match the eager call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Tensor
from .._dispatch.primitives import tensors_in
from .recording import Recording


def _agree(first: Any, second: Any) -> bool:
    if not (isinstance(first, Tensor) and isinstance(second, Tensor)):
        return repr(first) == repr(second)
    if first.dtype is not second.dtype or first.shape != second.shape:
        return False
    return bool(((first == second) | ((first != first) & (second != second))).all())


def compare(
    name: str, function: Callable[..., Any], recording: Recording, args: Any, kwargs: Any
) -> Any:
    """The eager call's result, or NotImplemented if the recording does not serve."""
    inputs = recording.find_inputs(*args, **kwargs)
    found = None if inputs is None else recording.program.rehearse(*inputs)
    if inputs is None or found is None:
        return NotImplemented
    result = function(*args, **kwargs)
    recording.replays += 1
    count = len(found) - 2 * len(inputs)
    with _C.no_grad():
        left = [part for x in inputs for part in (x, x.grad if x.is_leaf else None)]
        if not all(map(_agree, found[count:], left)):
            raise RuntimeError(
                f"compile: a replay of {name} changes tensors otherwise than its call"
            )
        for output in [result] if type(result) is float and count == 1 else tensors_in(result):
            candidates = [*found[:count], *inputs]
            if not any(_agree(output, each) for each in candidates) and (
                count or isinstance(output, Tensor)
            ):
                raise RuntimeError(
                    f"compile: a replay of {name} returns other values than its call"
                )
    return result

"""The globals that a checkpoint may name under `weights_only`."""

from __future__ import annotations

import codecs
import pickle
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .._core.constants import DTYPES, LEGACY_NAMES
from ._torch_names import as_torch

PYTHON_GLOBALS: dict[str, Any] = {
    f"{value.__module__}.{value.__name__}": value
    for value in (Counter, OrderedDict, bytearray, bytes, codecs.encode, complex, frozenset, set)
}
_REBUILDERS = (
    "tensor tensor_v2 tensor_v3 meta_tensor_no_storage parameter parameter_with_state "
    "sparse_tensor wrapper_subclass"
)
TORCH_GLOBALS = {
    "torch.Size", "torch.Tensor", "torch.device", "torch.nn.parameter.Parameter",
    "torch.serialization._get_layout", "torch.storage.TypedStorage", "torch.storage.UntypedStorage",
    "torch._tensor._rebuild_from_type_v2", "torch.contiguous_format", "torch.preserve_format",
    "torch.channels_last", "torch.channels_last_3d",
    *(f"torch._utils._rebuild_{name}" for name in _REBUILDERS.split()),
    *(f"torch.{name}" for name in DTYPES),
    *(
        f"{module}.{name}{kind}"
        for module in ("torch", "torch.cuda")
        for name in LEGACY_NAMES.values()
        for kind in ("Storage", "Tensor")
    ),
}  # fmt: skip

SafeGlobal = Callable[..., Any] | tuple[Callable[..., Any], str]
_added: list[SafeGlobal] = []


def add_safe_globals(safe_globals: Iterable[SafeGlobal]) -> None:
    """Let a checkpoint call these classes and functions, with any arguments.

    A pair gives the full name that files use.
    """
    _added.extend([entry for entry in safe_globals if entry not in _added])


def get_safe_globals() -> list[SafeGlobal]:
    """What `add_safe_globals` has allowed."""
    return list(_added)


def clear_safe_globals() -> None:
    """Undo every `add_safe_globals`."""
    _added.clear()


@contextmanager
def safe_globals(safe_globals: Iterable[SafeGlobal]) -> Iterator[None]:
    """`add_safe_globals` for one block."""
    fresh = [entry for entry in safe_globals if entry not in _added]
    add_safe_globals(fresh)
    try:
        yield
    finally:
        _added[:] = [entry for entry in _added if entry not in fresh]


def added_by_name() -> dict[str, Callable[..., Any]]:
    """What `add_safe_globals` has allowed, by the name that a file uses."""
    pairs = [
        entry
        if isinstance(entry, tuple)
        else (entry, f"{as_torch(entry.__module__)}.{entry.__qualname__}")
        for entry in _added
    ]
    return {name: value for value, name in pairs}


def refusal(reason: str) -> pickle.UnpicklingError:
    """The error for a file that asks for more than `weights_only` gives."""
    return pickle.UnpicklingError(
        f"Weights only load failed: {reason}. If you trust the file, allow what it needs with "
        "torch.serialization.add_safe_globals, or pass weights_only=False to let it run any code"
    )

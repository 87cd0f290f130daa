"""CUDA, which is absent. Questions get answers, and any use raises as in PyTorch's CPU build."""

from typing import TYPE_CHECKING, Any

from .._compat import absent as _absent
from .._compat.absent import empty_cache as empty_cache
from .._compat.absent import memory_allocated as memory_allocated
from .._compat.absent import only_raises as _only_raises
from .._compat.build import OutOfMemoryError as OutOfMemoryError
from .._compat.tensor_types import make_tensor_types as _make_tensor_types
from . import amp as amp

is_available = _absent.is_available
device_count = _absent.device_count
is_initialized = is_current_stream_capturing = is_tf32_supported = is_available
manual_seed = manual_seed_all = _absent.manual_seed
seed = seed_all = empty_cache
max_memory_allocated = memory_reserved = max_memory_reserved = memory_allocated


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """False: there is no device to support it."""
    return False


def get_arch_list() -> list[str]:
    """The architectures that kernels were built for: none."""
    return []


def get_rng_state_all() -> list[object]:
    """The state of each device's generator: none."""
    return []


def set_rng_state_all(new_states: list[object]) -> None:
    """Restore what `get_rng_state_all` gave."""
    if len(new_states):
        raise AssertionError(f"{len(new_states)} generator states were given for no CUDA device")


class device:
    """A block that selects a GPU. Only a negative index, which selects none, is accepted."""

    def __init__(self, device: object) -> None:
        if not (isinstance(device, int) and device < 0):
            raise RuntimeError(f"Rushlight runs on the CPU only, and cannot select {device!r}")

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass


_TYPES = {
    name: _only_raises(kind) for name, kind in _make_tensor_types("rushlight.cuda", "cuda").items()
}
BoolTensor = _TYPES["BoolTensor"]
ByteTensor = _TYPES["ByteTensor"]
CharTensor = _TYPES["CharTensor"]
ShortTensor = _TYPES["ShortTensor"]
IntTensor = _TYPES["IntTensor"]
LongTensor = _TYPES["LongTensor"]
HalfTensor = _TYPES["HalfTensor"]
BFloat16Tensor = _TYPES["BFloat16Tensor"]
FloatTensor = _TYPES["FloatTensor"]
DoubleTensor = _TYPES["DoubleTensor"]


if TYPE_CHECKING:
    # The table of names gives the rest.
    def __getattr__(name: str) -> Any: ...

"""CUDA, which is absent. Questions get answers, and any use raises as in PyTorch's CPU build."""

from .._absent import (
    bytes_in_use,
    device_count,
    for_each_device,
    is_available,
    manual_seed,
    refusing,
    refusing_class,
)
from .._legacy import make_tensor_types
from .._surface._build import OutOfMemoryError
from . import amp

is_initialized = is_current_stream_capturing = is_tf32_supported = is_available
manual_seed_all = manual_seed
seed = seed_all = empty_cache = for_each_device
memory_allocated = max_memory_allocated = memory_reserved = max_memory_reserved = bytes_in_use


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


globals().update(make_tensor_types("rushlight.cuda", "cuda"))
globals().update(
    (name, refusing(f"cuda.{name}", AssertionError))
    for name in [
        "current_device", "current_stream", "default_stream", "get_device_capability",
        "get_device_name", "get_device_properties", "get_rng_state", "init", "initial_seed",
        "ipc_collect", "mem_get_info", "reset_peak_memory_stats", "set_device", "set_rng_state",
        "stream", "synchronize",
    ]
)  # fmt: skip
globals().update(
    (name, refusing_class(f"cuda.{name}", RuntimeError))
    for name in ["CUDAGraph", "Event", "Stream", "device"]
)

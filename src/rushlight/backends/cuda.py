"""CUDA, which is absent. Its switches can be set and read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from .._compat import absent as _absent

is_built = is_flash_attention_available = is_available = _absent.is_available
matmul = SimpleNamespace(
    allow_tf32=False,
    allow_fp16_accumulation=False,
    allow_fp16_reduced_precision_reduction=True,
    allow_bf16_reduced_precision_reduction=True,
    fp32_precision="none",
)

_attention = {"flash": True, "math": True, "mem_efficient": True, "cudnn": True}


def _switch(kernel: str) -> tuple[Callable[[bool], None], Callable[[], bool]]:
    def enable(enabled: bool) -> None:
        """Allow or forbid one of PyTorch's attention kernels. Ours stands for them all."""
        _attention[kernel] = enabled

    def is_enabled() -> bool:
        """Whether one of PyTorch's attention kernels is allowed."""
        return _attention[kernel]

    enable.__name__ = enable.__qualname__ = f"enable_{kernel}_sdp"
    is_enabled.__name__ = is_enabled.__qualname__ = f"{kernel}_sdp_enabled"
    return enable, is_enabled


enable_flash_sdp, flash_sdp_enabled = _switch("flash")
enable_math_sdp, math_sdp_enabled = _switch("math")
enable_mem_efficient_sdp, mem_efficient_sdp_enabled = _switch("mem_efficient")
enable_cudnn_sdp, cudnn_sdp_enabled = _switch("cudnn")


@contextmanager
def sdp_kernel(
    enable_flash: bool = True,
    enable_math: bool = True,
    enable_mem_efficient: bool = True,
    enable_cudnn: bool = True,
) -> Iterator[None]:
    """Set the four switches for one block."""
    before = dict(_attention)
    _attention.update(
        flash=enable_flash, math=enable_math, mem_efficient=enable_mem_efficient, cudnn=enable_cudnn
    )
    try:
        yield
    finally:
        _attention.update(before)

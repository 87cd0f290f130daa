"""CUDA, which is absent. Its switches can be set and read."""

from types import SimpleNamespace

from .._compat import absent as _absent

is_built = is_flash_attention_available = is_available = _absent.is_available
matmul = SimpleNamespace(
    allow_tf32=False,
    allow_fp16_reduced_precision_reduction=True,
    allow_bf16_reduced_precision_reduction=True,
    fp32_precision="none",
)

"""The processor."""

from .. import _C


def get_cpu_capability() -> str:
    """The instruction set whose kernels are in use, such as "AVX2" or "DEFAULT"."""
    return _C._instruction_set().upper().replace("BASELINE", "DEFAULT")

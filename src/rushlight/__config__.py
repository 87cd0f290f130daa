"""Descriptions of the build, for logs and bug reports."""

from . import _C


def show() -> str:
    """How this copy was built."""
    return f"Rushlight, for the CPU only, using its {_C._instruction_set()} kernels\n"


def parallel_info() -> str:
    """How work is split between threads."""
    return f"Rushlight's own thread pool; get_num_threads(): {_C.get_num_threads()}\n"

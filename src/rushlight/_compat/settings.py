"""Switches that PyTorch needs for its faster, looser algorithms.

Rushlight's algorithms are all deterministic and run at full precision, so they meet every value
of these switches. The values are kept for programs that read them back.
"""

from __future__ import annotations

from .. import _C

_DEBUG_MODES = ("default", "warn", "error")
_PRECISIONS = ("highest", "high", "medium")


class _Chosen:
    deterministic = False
    warn_only = False
    warn_always = False
    matmul_precision = "highest"
    interop_threads = 1


def _check_bool(function: str, value: object) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{function}() takes a bool, not {type(value).__name__}")


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Ask for algorithms that give the same result on every run, as all of Rushlight's do.

    `empty` and its kin then fill their results, as `utils.deterministic` describes.
    """
    from ..utils import deterministic

    _check_bool("use_deterministic_algorithms", mode)
    _check_bool("use_deterministic_algorithms", warn_only)
    _Chosen.deterministic, _Chosen.warn_only = mode, warn_only
    _C._fill_unset_memory(deterministic if mode else None)


def are_deterministic_algorithms_enabled() -> bool:
    """Whether deterministic algorithms have been asked for."""
    return _Chosen.deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """Whether they were asked for with `warn_only`."""
    return _Chosen.warn_only


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """`use_deterministic_algorithms` as one of "default", "warn" and "error", or 0, 1 and 2."""
    if not isinstance(debug_mode, int | str):
        raise TypeError(f"debug_mode must be str or int, not {type(debug_mode).__name__}")
    if debug_mode not in (*_DEBUG_MODES, 0, 1, 2):
        raise RuntimeError(f"debug_mode is one of {_DEBUG_MODES} or 0 to 2, not {debug_mode!r}")
    level = _DEBUG_MODES.index(debug_mode) if isinstance(debug_mode, str) else debug_mode
    use_deterministic_algorithms(level > 0, warn_only=level == 1)


def get_deterministic_debug_mode() -> int:
    """0, 1 or 2, as for `set_deterministic_debug_mode`."""
    return 0 if not _Chosen.deterministic else 1 if _Chosen.warn_only else 2


def set_float32_matmul_precision(precision: str) -> None:
    """Choose the least precision that products may use. They always use the highest."""
    if precision not in _PRECISIONS:
        raise ValueError(f"precision is one of {_PRECISIONS}, not {precision!r}")
    _Chosen.matmul_precision = precision


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` chose."""
    return _Chosen.matmul_precision


def set_num_interop_threads(count: int, /) -> None:
    """Limit the threads that run whole operations side by side. Rushlight starts none."""
    if not isinstance(count, int) or count <= 0:
        raise RuntimeError(f"set_num_interop_threads expects a positive integer, not {count!r}")
    _Chosen.interop_threads = count


def get_num_interop_threads() -> int:
    """What `set_num_interop_threads` chose."""
    return _Chosen.interop_threads


def set_warn_always(b: bool, /) -> None:
    """Ask that no warning be held back after its first time. Rushlight holds none back."""
    _check_bool("set_warn_always", b)
    _Chosen.warn_always = b


def is_warn_always_enabled() -> bool:
    """What `set_warn_always` chose."""
    return _Chosen.warn_always


def set_flush_denormal(mode: bool) -> bool:
    """False, which says that subnormal numbers cannot be flushed to zero."""
    _check_bool("set_flush_denormal", mode)
    return False

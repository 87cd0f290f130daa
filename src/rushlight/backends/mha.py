"""The switch for PyTorch's second implementation of attention layers. Rushlight has one."""

_is_enabled = True


def get_fastpath_enabled() -> bool:
    """What `set_fastpath_enabled` chose."""
    return _is_enabled


def set_fastpath_enabled(value: bool) -> None:
    """Choose between two ways to the same result."""
    global _is_enabled
    _is_enabled = value

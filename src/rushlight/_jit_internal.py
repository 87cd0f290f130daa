"""The private home of TorchScript's decorators, which leave their argument to run as Python."""

from .jit import Final, Future, _overload, _overload_method, export, ignore, is_scripting, unused

__all__ = [
    "Final", "Future", "_copy_to_script_wrapper", "_overload", "_overload_method", "export",
    "ignore", "is_scripting", "unused",
]  # fmt: skip

_copy_to_script_wrapper = export

"""The two halves of an options guard, for Python's `with` statement."""

from __future__ import annotations

from functools import partial

from .._declare import Kind, Options, native

primitive = partial(native, public=False, method=False, kind=Kind.Control)


@primitive(name="_enter_options", cpp_name="enter_options")
def enter_options(**options: Options) -> None:
    """Make these the defaults of this thread's factories."""


@primitive(name="_leave_options", cpp_name="leave_options")
def leave_options() -> None:
    """Undo this thread's latest `_enter_options`."""


@primitive(name="_default_options", cpp_name="default_options")
def default_options() -> object:
    """The dtype, device, layout, requires_grad, pin_memory and memory_format now in force."""

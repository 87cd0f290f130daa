"""Collective operations, which this build does not have."""

from ._absent import is_available, refusing

__all__ = ["init_process_group", "is_available", "is_initialized"]

is_initialized = is_available
init_process_group = refusing("distributed.init_process_group", RuntimeError)

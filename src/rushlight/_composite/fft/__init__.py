"""Window functions that are written over other operations."""

from . import windows

"""Indexed writes, ordering and counting that are written over other operations."""

from . import scatters

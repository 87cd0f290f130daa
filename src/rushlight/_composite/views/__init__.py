"""Copies of views, and writes through them, that are written over other operations."""

from . import copies

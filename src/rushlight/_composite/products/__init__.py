"""Products and linear algebra that are written over other operations."""

from . import contractions

__all__ = ["contractions"]

"""Indexing, joining and shape operations that are written over others."""

from . import shapes

__all__ = ["shapes"]

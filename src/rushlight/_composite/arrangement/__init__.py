"""Indexing, joining and shape operations that are written over others."""

from . import grids, scatters, shapes, shuffles, view_copies

__all__ = ["grids", "scatters", "shapes", "shuffles", "view_copies"]

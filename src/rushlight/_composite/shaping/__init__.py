"""Factories, and ways to join, cut and turn tensors, that are written over other operations."""

from . import grids, shapes

"""Layers that are written over other operations."""

from . import pooling

"""Reductions and statistics that are written over other operations."""

from . import distances, pair_distances, summaries

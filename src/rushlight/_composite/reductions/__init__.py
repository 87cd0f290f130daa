"""Reductions and statistics that are written over other operations."""

from . import differences, distances, pair_distances, summaries

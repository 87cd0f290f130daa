"""Indexed writes, ordering and counting that are written over other operations."""

from . import histograms, quantiles, scatters, sets

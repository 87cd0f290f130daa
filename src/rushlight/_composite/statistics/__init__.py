"""Reductions, orderings and statistics written in Python."""

from . import differences, histograms, quantiles, sets, summaries

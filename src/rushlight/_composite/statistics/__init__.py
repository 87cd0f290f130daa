"""Reductions, orderings and statistics written in Python."""

from . import differences, histograms, pools, quantiles, sets, summaries

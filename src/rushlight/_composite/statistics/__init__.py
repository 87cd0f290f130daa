"""Reductions, orderings and statistics written in Python."""

from . import differences, histograms, pools, quantiles, sets, spectrograms, summaries, tapers

"""Reductions, orderings and statistics written in Python."""

from . import (
    differences,
    distances,
    histograms,
    pools,
    quantiles,
    sets,
    spectrograms,
    summaries,
    tapers,
)

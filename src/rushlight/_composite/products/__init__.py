"""Products and linear algebra that are written over other operations."""

from . import contractions, distances, low_rank, older_spellings

__all__ = ["contractions", "distances", "low_rank", "older_spellings"]

"""Products that are written over other operations."""

from . import contractions

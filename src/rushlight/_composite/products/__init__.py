"""Linear algebra that is written over `linalg`."""

from . import low_rank, older_spellings

"""Random draws written in Python."""

from . import dropouts, seeding

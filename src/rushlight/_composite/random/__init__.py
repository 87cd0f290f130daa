"""Seeding and random draws that are written over other operations."""

from . import seeding

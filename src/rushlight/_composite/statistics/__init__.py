"""Reductions, orderings and statistics written in Python."""

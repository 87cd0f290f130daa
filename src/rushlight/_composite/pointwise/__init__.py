"""Pointwise operations written in Python."""

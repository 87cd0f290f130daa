"""Pointwise operations that are written over other operations."""

from . import activations, arithmetic, representation, special_functions

__all__ = ["activations", "arithmetic", "representation", "special_functions"]

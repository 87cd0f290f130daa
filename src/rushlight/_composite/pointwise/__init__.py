"""Pointwise operations that are written over other operations."""

from . import activations, arithmetic, foreach, representation, special_functions

"""Layers and losses as functions, with their weights as arguments."""

from ._linear import *  # noqa: F403

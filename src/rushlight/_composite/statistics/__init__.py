"""Transforms that are written over `fft`."""

from . import spectrograms

"""Linear and bilinear maps."""

from __future__ import annotations

from ..._C import linear
from ..._composite.linalg.contractions import bilinear

__all__ = ["bilinear", "linear"]

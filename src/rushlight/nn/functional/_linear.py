"""Linear and bilinear maps."""

from __future__ import annotations

from ..._C import linear
from ..._composite.products.contractions import bilinear

__all__ = ["bilinear", "linear"]

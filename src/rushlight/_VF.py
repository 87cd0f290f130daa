"""The top-level functions, by the name under which PyTorch's own layers call them."""

import sys
from typing import Any


def __getattr__(name: str) -> Any:
    found = vars(sys.modules["rushlight"]).get(name)
    if not callable(found):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return found

"""Export to ONNX, which needs PyTorch. Scripts that only import this, or ask, still run."""

from typing import TYPE_CHECKING, Any


def is_in_onnx_export() -> bool:
    """False: nothing is exported."""
    return False


if TYPE_CHECKING:
    # The table of names gives the rest.
    def __getattr__(name: str) -> Any: ...

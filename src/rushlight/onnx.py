"""Export to ONNX, which needs PyTorch. Scripts that only import this, or ask, still run."""

from ._compat.absent import refusing

__all__ = ["export", "is_in_onnx_export"]

export = refusing("onnx.export", NotImplementedError)


def is_in_onnx_export() -> bool:
    """False: nothing is exported."""
    return False

"""Export to ONNX, which needs PyTorch. Scripts that only import this, or ask, still run."""


def is_in_onnx_export() -> bool:
    """False: nothing is exported."""
    return False

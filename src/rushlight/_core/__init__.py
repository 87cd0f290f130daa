"""The Python side of tensors, dtypes and storage."""

"""The memory behind tensors."""

from __future__ import annotations

from . import _C
from ._C import Tensor


class UntypedStorage:
    """The bytes that a tensor and its views share."""

    _anchor: Tensor

    @classmethod
    def _of(cls, tensor: Tensor) -> UntypedStorage:
        storage = object.__new__(cls)
        storage._anchor = _C._storage_bytes(tensor)
        return storage

    def data_ptr(self) -> int:
        """The address of the first byte, or 0 if there is none."""
        return _C._storage_bytes(self._anchor).data_ptr()

    def nbytes(self) -> int:
        """The size in bytes."""
        return _C._storage_bytes(self._anchor).numel()

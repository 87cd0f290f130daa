"""The marks that a float model carries for a later quantisation."""

from __future__ import annotations

from typing import Any

from .._C import Tensor
from ..nn.modules.module import Module

__all__ = ["DeQuantStub", "QuantStub"]


class _Mark(Module):
    def __init__(self, qconfig: Any = None) -> None:
        super().__init__()
        if qconfig is not None:
            self.qconfig = qconfig

    def forward(self, x: Tensor) -> Tensor:
        return x


class QuantStub(_Mark):
    """Where quantisation would begin. It passes its input on."""


class DeQuantStub(_Mark):
    """Where quantisation would end. It passes its input on."""

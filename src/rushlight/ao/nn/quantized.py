"""Arithmetic as a layer, which a float model uses so that it could later be quantised."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from ... import _C
from ..._C import Tensor
from ...nn.modules.linear import Identity
from ...nn.modules.module import Module

__all__ = ["FloatFunctional"]


class FloatFunctional(Module):
    """Each method is its operation, followed by the layer `activation_post_process`."""

    def __init__(self) -> None:
        super().__init__()
        self.activation_post_process = Identity()

    def forward(self, x: Tensor) -> NoReturn:
        raise RuntimeError("FloatFunctional is not called; use a method such as add")

    def _observed(self, result: Tensor) -> Tensor:
        return self.activation_post_process(result)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        """`x + y`."""
        return self._observed(x + y)

    def add_relu(self, x: Tensor, y: Tensor) -> Tensor:
        """`relu(x + y)`."""
        return self._observed((x + y).relu())

    def add_scalar(self, x: Tensor, y: float) -> Tensor:
        """`x + y`, which is not observed."""
        return x + y

    def cat(self, x: Sequence[Tensor], dim: int = 0) -> Tensor:
        """`torch.cat`."""
        return self._observed(_C.cat(list(x), dim))

    def matmul(self, x: Tensor, y: Tensor) -> Tensor:
        """`x @ y`."""
        return self._observed(x @ y)

    def mul(self, x: Tensor, y: Tensor) -> Tensor:
        """`x * y`."""
        return self._observed(x * y)

    def mul_scalar(self, x: Tensor, y: float) -> Tensor:
        """`x * y`, which is not observed."""
        return x * y

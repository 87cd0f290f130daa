"""Notes on each node the shape that its value has for an example input."""

from __future__ import annotations

from typing import Any, NamedTuple

import rushlight as torch

from ..interpreter import Interpreter
from ..node import Node, _leaves_of, map_aggregate

__all__ = ["ShapeProp", "TensorMetadata"]


class TensorMetadata(NamedTuple):
    """All of a tensor but its values. `memory_format` is None unless it is contiguous in one."""

    shape: torch.Size
    dtype: torch.dtype
    requires_grad: bool
    stride: tuple[int, ...]
    memory_format: torch.memory_format | None
    is_quantized: bool
    qparams: dict[str, Any]


def _extract_tensor_metadata(
    result: torch.Tensor, include_contiguity: bool = True
) -> TensorMetadata:
    is_strided = result.layout == torch.strided
    formats = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
    tried = formats if include_contiguity and is_strided else ()
    order = next((each for each in tried if result.is_contiguous(memory_format=each)), None)
    strides = result.stride() if is_strided else ()
    return TensorMetadata(
        result.shape, result.dtype, result.requires_grad, strides, order, False, {}
    )


def _describe(value: Any) -> Any:
    return _extract_tensor_metadata(value) if isinstance(value, torch.Tensor) else value


class ShapeProp(Interpreter):
    """Sets each node's `meta["type"]`, and `meta["tensor_meta"]` if its value has tensors."""

    def __init__(self, gm: torch.nn.Module, fake_mode: None = None) -> None:
        if fake_mode is not None:
            raise NotImplementedError("ShapeProp has no fake_mode: give it meta tensors instead")
        super().__init__(gm)

    def run_node(self, n: Node) -> Any:
        """The value of `n`, which is described in its `meta`."""
        value = super().run_node(n)
        if any(isinstance(leaf, torch.Tensor) for leaf in _leaves_of(value)):
            n.meta["tensor_meta"] = map_aggregate(value, _describe)
        n.meta["type"] = type(value)
        return value

    def propagate(self, *args: Any) -> Any:
        """Run the graph on `args`, and return its result."""
        return self.run(*args)

"""Changing the layout of convolution weights only."""

from __future__ import annotations

from typing import Any

from ..modules.conv import _ConvNd
from ..modules.module import Module


def _convert(module: Module, dims: int, memory_format: Any) -> Module:
    for layer in module.modules():
        if isinstance(layer, _ConvNd) and layer.weight.dim() == dims:
            layer.weight.data = layer.weight.data.clone(memory_format=memory_format)
    return module


def convert_conv2d_weight_memory_format(module: Module, memory_format: Any) -> Module:
    """Lay out the weights of the 2-D convolutions in `module` in this format."""
    return _convert(module, 4, memory_format)


def convert_conv3d_weight_memory_format(module: Module, memory_format: Any) -> Module:
    """Lay out the weights of the 3-D convolutions in `module` in this format."""
    return _convert(module, 5, memory_format)

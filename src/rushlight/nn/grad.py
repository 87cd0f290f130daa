"""The gradients of a convolution, without running it under autograd first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor
from . import functional as F


def _adjoint(linear_map: Callable[[Tensor], Tensor], shape: Sequence[int], grad: Tensor) -> Tensor:
    is_recording = torch.is_grad_enabled()
    with torch.enable_grad():
        probe = grad.new_zeros(shape).requires_grad_()
        return torch.autograd.grad(linear_map(probe), probe, grad, create_graph=is_recording)[0]


def conv1d_input(
    input_size: Sequence[int],
    weight: Tensor,
    grad_output: Tensor,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of `conv1d` for its input."""
    settings = (None, stride, padding, dilation, groups)
    return _adjoint(lambda input: F.conv1d(input, weight, *settings), input_size, grad_output)


def conv1d_weight(
    input: Tensor,
    weight_size: Sequence[int],
    grad_output: Tensor,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of `conv1d` for its weight."""
    settings = (None, stride, padding, dilation, groups)
    return _adjoint(lambda weight: F.conv1d(input, weight, *settings), weight_size, grad_output)


def conv2d_input(
    input_size: Sequence[int],
    weight: Tensor,
    grad_output: Tensor,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of `conv2d` for its input."""
    settings = (None, stride, padding, dilation, groups)
    return _adjoint(lambda input: F.conv2d(input, weight, *settings), input_size, grad_output)


def conv2d_weight(
    input: Tensor,
    weight_size: Sequence[int],
    grad_output: Tensor,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of `conv2d` for its weight."""
    settings = (None, stride, padding, dilation, groups)
    return _adjoint(lambda weight: F.conv2d(input, weight, *settings), weight_size, grad_output)


def conv3d_input(
    input_size: Sequence[int],
    weight: Tensor,
    grad_output: Tensor,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of `conv3d` for its input."""
    settings = (None, stride, padding, dilation, groups)
    return _adjoint(lambda input: F.conv3d(input, weight, *settings), input_size, grad_output)


def conv3d_weight(
    input: Tensor,
    weight_size: Sequence[int],
    grad_output: Tensor,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of `conv3d` for its weight."""
    settings = (None, stride, padding, dilation, groups)
    return _adjoint(lambda weight: F.conv3d(input, weight, *settings), weight_size, grad_output)

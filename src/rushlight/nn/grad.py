"""The gradients of a convolution, without running it under autograd first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor
from . import functional as F

_Gradient = Callable[..., Tensor]


def _adjoint(linear_map: Callable[[Tensor], Tensor], shape: Sequence[int], grad: Tensor) -> Tensor:
    is_recording = torch.is_grad_enabled()
    with torch.enable_grad():
        probe = grad.new_zeros(shape).requires_grad_()
        return torch.autograd.grad(linear_map(probe), probe, grad, create_graph=is_recording)[0]


def _named(function: _Gradient, convolve: _Gradient, argument: str) -> _Gradient:
    function.__name__ = function.__qualname__ = f"{convolve.__name__}_{argument}"
    function.__doc__ = f"The gradient of `{convolve.__name__}` for its {argument}."
    return function


def _for_input(convolve: _Gradient) -> _Gradient:
    def gradient(
        input_size: Sequence[int],
        weight: Tensor,
        grad_output: Tensor,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Tensor:
        settings = (None, stride, padding, dilation, groups)
        return _adjoint(lambda input: convolve(input, weight, *settings), input_size, grad_output)

    return _named(gradient, convolve, "input")


def _for_weight(convolve: _Gradient) -> _Gradient:
    def gradient(
        input: Tensor,
        weight_size: Sequence[int],
        grad_output: Tensor,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Tensor:
        settings = (None, stride, padding, dilation, groups)
        return _adjoint(lambda weight: convolve(input, weight, *settings), weight_size, grad_output)

    return _named(gradient, convolve, "weight")


conv1d_input, conv1d_weight = _for_input(F.conv1d), _for_weight(F.conv1d)
conv2d_input, conv2d_weight = _for_input(F.conv2d), _for_weight(F.conv2d)
conv3d_input, conv3d_weight = _for_input(F.conv3d), _for_weight(F.conv3d)

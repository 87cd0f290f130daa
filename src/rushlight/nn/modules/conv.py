"""Convolution layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ..._C import Tensor
from .. import functional as F
from ..parameter import UninitializedParameter
from .lazy import LazyModuleMixin
from .linear import _reset_affine, _unset
from .module import Module
from .utils import _changed_settings, _ntuple, _reverse_repeat_tuple, _settings

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
]


class _ConvNd(Module):
    """The settings and parameters of every convolution. Sizes are given as tuples."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, ...],
        stride: tuple[int, ...],
        padding: Any,
        dilation: tuple[int, ...],
        transposed: bool,
        output_padding: tuple[int, ...],
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if groups <= 0 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups must be positive and divide in_channels {in_channels} and out_channels "
                f"{out_channels}, got {groups}"
            )
        modes = ("zeros",) if transposed else ("zeros", "reflect", "replicate", "circular")
        if padding_mode not in modes:
            raise ValueError(f"padding_mode must be one of {modes}, but got {padding_mode!r}")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation = kernel_size, stride, dilation
        self.padding, self.padding_mode = padding, padding_mode
        self.transposed, self.output_padding = transposed, output_padding
        self._reversed_padding_repeated_twice = self._edge_padding()
        self.weight = _unset(*self._weight_shape(), device=device, dtype=dtype)
        self.register_parameter(
            "bias", _unset(out_channels, device=device, dtype=dtype) if bias else None
        )
        self.reset_parameters()

    def _edge_padding(self) -> Sequence[int]:
        """The padding as `functional.pad` takes it."""
        if not isinstance(self.padding, str):
            return _reverse_repeat_tuple(self.padding, 2)
        if self.padding not in ("same", "valid"):
            raise ValueError(
                f"Invalid padding string {self.padding!r}, should be 'same' or 'valid'"
            )
        if self.padding == "same" and set(self.stride) != {1}:
            raise ValueError(f"padding='same' is not supported for stride {self.stride}")
        edges: list[int] = []
        for size, dilation in zip(self.kernel_size, self.dilation, strict=False):
            total = dilation * (size - 1) if self.padding == "same" else 0
            edges[:0] = total // 2, total - total // 2
        return edges

    def _weight_shape(self) -> tuple[int, ...]:
        whole, grouped = (self.out_channels, self.in_channels)[:: -1 if self.transposed else 1]
        return whole, grouped // self.groups, *self.kernel_size

    def reset_parameters(self) -> None:
        """Draw new weights and biases."""
        _reset_affine(self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * len(self.kernel_size), (1,) * len(self.kernel_size)
        return (
            f"{self.in_channels}, {self.out_channels}, {_settings(self, 'kernel_size', 'stride')}"
            + _changed_settings(self, padding=zeros, dilation=ones, output_padding=zeros, groups=1)
            + (", bias=False" if self.bias is None else "")
            + _changed_settings(self, padding_mode="zeros")
        )


class _Convolution(_ConvNd):
    _rank: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        spread = _ntuple(self._rank)
        super().__init__(
            in_channels,
            out_channels,
            spread(kernel_size),
            spread(stride),
            padding if isinstance(padding, str) else spread(padding),
            spread(dilation),
            False,
            spread(0),
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = (
                F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode),
                0,
            )
        convolve = (F.conv1d, F.conv2d, F.conv3d)[self._rank - 1]
        return convolve(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> Sequence[int]:
        """What to add on one side of each dimension to give `output_size`."""
        if output_size is None:
            return self.output_padding
        if len(output_size) not in (num_spatial_dims, input.dim()):
            raise ValueError(
                f"output_size must have {num_spatial_dims} or {input.dim()} elements, got "
                f"{list(output_size)}"
            )
        extras = []
        for d in range(-num_spatial_dims, 0):
            reach = (dilation[d] if dilation else 1) * (kernel_size[d] - 1) + 1
            least = (input.size(d) - 1) * stride[d] - 2 * padding[d] + reach
            if not least <= output_size[d] < least + stride[d]:
                raise ValueError(
                    f"requested an output size of {list(output_size)}, but dimension {d} can only "
                    f"be from {least} to {least + stride[d] - 1}"
                )
            extras.append(output_size[d] - least)
        return extras


class _TransposedConvolution(_ConvTransposeNd):
    _rank: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        spread = _ntuple(self._rank)
        super().__init__(
            in_channels,
            out_channels,
            spread(kernel_size),
            spread(stride),
            spread(padding),
            spread(dilation),
            True,
            spread(output_padding),
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self._output_padding(
            input,
            output_size,
            self.stride,
            self.padding,
            self.kernel_size,
            self._rank,
            self.dilation,
        )
        convolve = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[self._rank - 1]
        return convolve(
            input,
            self.weight,
            self.bias,
            self.stride,
            self.padding,
            extra,
            self.groups,
            self.dilation,
        )


class Conv1d(_Convolution):
    """Cross-correlates ([batch,] channels, length) with learned filters."""

    _rank = 1


class Conv2d(_Convolution):
    """Cross-correlates ([batch,] channels, height, width) with learned filters."""

    _rank = 2


class Conv3d(_Convolution):
    """Cross-correlates ([batch,] channels, depth, height, width) with learned filters."""

    _rank = 3


class ConvTranspose1d(_TransposedConvolution):
    """The adjoint of `Conv1d`, which upsamples by its stride."""

    _rank = 1


class ConvTranspose2d(_TransposedConvolution):
    """The adjoint of `Conv2d`, which upsamples by its stride."""

    _rank = 2


class ConvTranspose3d(_TransposedConvolution):
    """The adjoint of `Conv3d`, which upsamples by its stride."""

    _rank = 3


class _LazyConvXdMixin(LazyModuleMixin):
    """Takes `in_channels` from the first input, and every other argument as the layer does."""

    def __init__(self, out_channels: int, *args: Any, **kwargs: Any) -> None:
        # Without channels there is nothing to draw, so the random stream is left alone.
        super().__init__(0, 0, *args, **kwargs)
        self.out_channels = out_channels
        for name, empty in list(self.named_parameters()):
            setattr(self, name, UninitializedParameter(device=empty.device, dtype=empty.dtype))

    def reset_parameters(self) -> None:
        """Draw new weights and biases, once their shapes are known."""
        if self.in_channels and not self.has_uninitialized_params():
            _reset_affine(self.weight, self.bias)

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        if input.dim() not in (self._rank + 1, self._rank + 2):
            raise RuntimeError(
                f"{type(self).__name__} cannot take an input of shape {list(input.shape)}"
            )
        self.in_channels = input.size(-self._rank - 1)
        if self.has_uninitialized_params():
            if self.in_channels % self.groups:
                raise ValueError(f"{self.groups} groups do not divide {self.in_channels} channels")
            self.weight.materialize(self._weight_shape())
            if self.bias is not None:
                self.bias.materialize((self.out_channels,))
            self.reset_parameters()


class _LazyConvolution(_LazyConvXdMixin):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )


class _LazyTransposedConvolution(_LazyConvXdMixin):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            out_channels,
            kernel_size,
            stride,
            padding,
            output_padding,
            groups,
            bias,
            dilation,
            padding_mode,
            device,
            dtype,
        )


class LazyConv1d(_LazyConvolution, Conv1d):
    """A `Conv1d` that takes `in_channels` from its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyConvolution, Conv2d):
    """A `Conv2d` that takes `in_channels` from its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyConvolution, Conv3d):
    """A `Conv3d` that takes `in_channels` from its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyTransposedConvolution, ConvTranspose1d):
    """A `ConvTranspose1d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyTransposedConvolution, ConvTranspose2d):
    """A `ConvTranspose2d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyTransposedConvolution, ConvTranspose3d):
    """A `ConvTranspose3d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose3d

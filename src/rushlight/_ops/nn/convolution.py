"""Convolutions, and the patches that they are made of."""

from __future__ import annotations

from functools import partial

from .._declare import Autocast, Ints, Kind, Tensor, native

function = partial(native, checks_devices=True, method=False, kind=Kind.Opaque)


@function(linear=("input", "bias"), factor="weight", autocast=Autocast.LOWER)
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide `weight`, of shape `(out, in / groups, *kernel)`, along the last one dimension.

    The kernel is not flipped. `padding` is a number of zeros at each end, "valid" or "same".
    """


@function(name="conv1d", linear=("input", "bias"), factor="weight", autocast=Autocast.LOWER)
def conv1d_named_padding(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: str = "valid",
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor: ...


@function(linear=("input", "bias"), factor="weight", autocast=Autocast.LOWER)
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The adjoint of `conv1d`, with a weight of shape `(in, out / groups, *kernel)`."""


@function(linear=("input", "bias"), factor="weight", autocast=Autocast.LOWER)
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide `weight`, of shape `(out, in / groups, *kernel)`, along the last two dimensions.

    The kernel is not flipped. `padding` is a number of zeros at each end, "valid" or "same".
    """


@function(name="conv2d", linear=("input", "bias"), factor="weight", autocast=Autocast.LOWER)
def conv2d_named_padding(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: str = "valid",
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor: ...


@function(linear=("input", "bias"), factor="weight", autocast=Autocast.LOWER)
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The adjoint of `conv2d`, with a weight of shape `(in, out / groups, *kernel)`."""


@function(linear=("input", "bias"), factor="weight", autocast=Autocast.LOWER)
def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide `weight`, of shape `(out, in / groups, *kernel)`, along the last three dimensions.

    The kernel is not flipped. `padding` is a number of zeros at each end, "valid" or "same".
    """


@function(name="conv3d", linear=("input", "bias"), factor="weight", autocast=Autocast.LOWER)
def conv3d_named_padding(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: str = "valid",
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor: ...


@function(linear=("input", "bias"), factor="weight", autocast=Autocast.LOWER)
def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The adjoint of `conv3d`, with a weight of shape `(in, out / groups, *kernel)`."""


@function(linear=("input", "bias"), factor="weight")
def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    """Any of the convolutions of a batch, over as many dimensions as the kernel has."""


@function(public=False, linear=("input",))
def im2col(
    input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    """Each patch of an image as a column: `(N, C, H, W)` becomes `(N, C * kernel, patches)`."""


@function(public=False, linear=("input",))
def col2im(
    input: Tensor,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Tensor:
    """The adjoint of `unfold`: puts each column back as a patch, and adds where they overlap."""

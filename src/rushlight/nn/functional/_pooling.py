"""Pooling over the last one, two or three dimensions of a batch of channels, or of one sample.

Each kind is defined once, for any rank. An index is a place in the flattened channel.
"""

from __future__ import annotations

import math

import rushlight as torch

from ... import _C
from ..._C import Tensor
from ..._composite._shared import laid_out_like
from ..._composite.nn.pooling import adaptive_avg_pool1d, avg_pool1d
from ..._core.define import composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Sizes = int | Sequence[int]
    OutputSizes = int | Sequence[int | None]
    Function = Callable[..., Any]

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d",
    "adaptive_max_pool1d", "adaptive_max_pool1d_with_indices",
    "adaptive_max_pool2d", "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d", "adaptive_max_pool3d_with_indices",
    "avg_pool1d", "avg_pool2d", "avg_pool3d",
    "fractional_max_pool2d", "fractional_max_pool2d_with_indices",
    "fractional_max_pool3d", "fractional_max_pool3d_with_indices",
    "lp_pool1d", "lp_pool2d", "lp_pool3d",
    "max_pool1d", "max_pool1d_with_indices",
    "max_pool2d", "max_pool2d_with_indices",
    "max_pool3d", "max_pool3d_with_indices",
    "max_unpool1d", "max_unpool2d", "max_unpool3d",
]  # fmt: skip


def _widened_without_indices(*args: Any, return_indices: bool = False, **_: Any) -> str | None:
    return None if return_indices or any(args[6:]) else "float32"


def _named(
    kind: str, rank: int, always_indices: bool = False, out: bool = False
) -> Callable[[Function], Function]:
    name = f"{kind}{rank}d" + "_with_indices" * always_indices
    is_widened = kind in ("max_unpool", "fractional_max_pool") or rank == 3
    policy: Any = "float32" if is_widened else None
    if name.startswith("max_pool3d"):
        policy = None if always_indices else _widened_without_indices
    return composite(
        name=name,
        function=False,
        method=False,
        out="exact" if out else False,
        autocast=policy,
    )


def _per_axis(name: str, sizes: Any, rank: int) -> list[Any]:
    each = list(sizes) if isinstance(sizes, list | tuple) else [sizes]
    if len(each) not in (1, rank):
        raise RuntimeError(f"{name}: expected one size or {rank}, but got {sizes}")
    return each * (rank // len(each))


def _output_sizes(input: Tensor, rank: int, sizes: OutputSizes) -> Any:
    """None keeps a dimension's size."""
    if not isinstance(sizes, list | tuple):
        return (sizes,) * rank
    if rank > 1 and input.dim() <= len(sizes):
        raise ValueError(
            f"adaptive pooling to {sizes} needs at least {len(sizes) + 1} dimensions, "
            f"but got shape {list(input.shape)}"
        )
    return [input.size(d - len(sizes)) if size is None else size for d, size in enumerate(sizes)]


def _max_pool(rank: int, always_indices: bool = False) -> Function:
    @_named("max_pool", rank, always_indices)
    def max_pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        """The greatest element of each window, and on request its index.

        `stride` defaults to `kernel_size`. `ceil_mode` keeps a last window that overhangs the end.
        """
        pooled = _C.max_pool(input, rank, kernel_size, stride, padding, dilation, ceil_mode)
        return pooled if return_indices or always_indices else pooled[0]

    return max_pool


def _avg_pool(rank: int) -> Function:
    @_named("avg_pool", rank, out=True)
    def avg_pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        """The mean of each window of the zero-padded input, or its sum over `divisor_override`."""
        return _C.avg_pool(
            input,
            rank,
            kernel_size,
            stride,
            padding,
            ceil_mode,
            count_include_pad,
            divisor_override,
        )

    return avg_pool


def _adaptive_max_pool(rank: int, always_indices: bool = False) -> Function:
    @_named("adaptive_max_pool", rank, always_indices)
    def adaptive_max_pool(
        input: Tensor, output_size: OutputSizes, return_indices: bool = False
    ) -> Any:
        """The greatest elements of `output_size` windows that cover each channel."""
        pooled = _C.adaptive_max_pool(input, rank, _output_sizes(input, rank, output_size))
        return pooled if return_indices or always_indices else pooled[0]

    return adaptive_max_pool


def _adaptive_avg_pool(rank: int) -> Function:
    @_named("adaptive_avg_pool", rank)
    def adaptive_avg_pool(input: Tensor, output_size: OutputSizes) -> Tensor:
        """The means of `output_size` windows that cover each channel."""
        return _C.adaptive_avg_pool(input, rank, _output_sizes(input, rank, output_size))

    return adaptive_avg_pool


def _lp_pool(rank: int) -> Function:
    @_named("lp_pool", rank)
    def lp_pool(
        input: Tensor,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        ceil_mode: bool = False,
    ) -> Tensor:
        """`sum(input ** norm_type) ** (1 / norm_type)` over each window.

        A window that overhangs the end is scaled up to a whole one.
        """
        if math.isinf(norm_type):
            sign = 1 if norm_type > 0 else -1
            return (
                _C.max_pool(input.abs() * sign, rank, kernel_size, stride, 0, 1, ceil_mode)[0]
                * sign
            )
        means = _C.avg_pool(input**norm_type, rank, kernel_size, stride, 0, ceil_mode, True, None)
        sums = means * math.prod(_per_axis("lp_pool", kernel_size, rank))
        # The root's infinite slope at zero is taken as none.
        return torch.where(sums == 0, 0, sums) ** (1 / norm_type)

    return lp_pool


def _unpooled_sizes(
    name: str, sizes: Sequence[int], geometry: list[list[int]], wanted: Sequence[int] | None
) -> list[int]:
    kernels, strides, paddings = geometry
    if min(strides) <= 0:
        raise RuntimeError(f"{name}: strides must be positive, but got {strides}")
    natural = [
        (size - 1) * stride + kernel - 2 * padding
        for size, kernel, stride, padding in zip(sizes, kernels, strides, paddings, strict=True)
    ]
    if wanted is None:
        return natural
    chosen = list(wanted[2:] if len(wanted) == len(sizes) + 2 else wanted)
    if len(chosen) != len(sizes) or any(
        abs(size - usual) >= stride
        for size, usual, stride in zip(chosen, natural, strides, strict=True)
    ):
        raise ValueError(
            f"{name}: output_size {list(wanted)} must differ from {natural} by less than {strides}"
        )
    return chosen


def _max_unpool(rank: int) -> Function:
    name = f"max_unpool{rank}d"

    @_named("max_unpool", rank)
    def max_unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        """Put pooled elements back at their `indices`, among zeros."""
        if input.dim() - rank not in (1, 2) or (indices.shape, indices.dtype) != (
            input.shape,
            torch.int64,
        ):
            raise RuntimeError(
                f"{name}: expected {rank + 1} or {rank + 2} dimensions and int64 indices of the "
                f"same shape, but got {list(input.shape)} and {indices.dtype} {list(indices.shape)}"
            )
        given = (kernel_size, kernel_size if stride is None else stride, padding)
        geometry = [_per_axis(name, sizes, rank) for sizes in given]
        sizes = _unpooled_sizes(name, input.shape[-rank:], geometry, output_size)
        if min(sizes) < 0:
            raise ValueError(f"{name}: the output's sizes {sizes} cannot be negative")
        blank = input.new_zeros(*input.shape[:-rank], math.prod(sizes))
        filled = blank.scatter_(-1, indices.flatten(-rank), input.flatten(-rank))
        result = filled.view(*input.shape[:-rank], *sizes)
        return laid_out_like(result, input) if rank == 2 else result

    return max_unpool


def _window_starts(samples: Tensor, length: int, kernel: int, count: int) -> Tensor:
    """For each sample, `count` starts whose gaps differ by at most 1 (Graham, 2014)."""
    step = samples.new_full((), length - kernel) / max(count - 1, 1)
    steps = torch.arange(count, dtype=samples.dtype, device=samples.device)
    starts = ((steps + samples[..., None]) * step).long() - (samples[..., None] * step).long()
    starts[..., -1] = length - kernel
    return starts


def _fractional_windows(
    input: Tensor, kernels: list[int], counts: list[int], samples: Tensor
) -> Tensor:
    """The indices of every window's elements, as planes x windows x elements."""
    rank = len(kernels)
    # PyTorch gives the first sample to the last axis in two dimensions, but not in three.
    samples = samples.flip(-1) if rank == 2 else samples
    indices = torch.zeros(len(samples), 1, 1, dtype=torch.int64, device=input.device)
    for axis, (kernel, count) in enumerate(zip(kernels, counts, strict=True)):
        length = input.size(axis - rank)
        starts = _window_starts(samples[:, axis], length, kernel, count)
        along = starts[..., None] + torch.arange(kernel, device=input.device)
        indices = indices[:, :, None, :, None] * length + along[:, None, :, None, :]
        indices = indices.flatten(3).flatten(1, 2)
    return indices


def _fractional_max_pool(rank: int, always_indices: bool = False) -> Function:
    name = f"fractional_max_pool{rank}d"

    @_named("fractional_max_pool", rank, always_indices)
    def fractional_max_pool(
        input: Tensor,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        """Max pooling with randomly uneven strides, to `output_size` or by `output_ratio`."""
        if output_size is None and output_ratio is None:
            raise ValueError(f"{name} needs an output_size or an output_ratio")
        if input.dim() - rank not in (1, 2):
            raise RuntimeError(f"{name}: cannot pool an input of shape {list(input.shape)}")
        leading, lengths = input.shape[:-rank], input.shape[-rank:]
        if output_size is None:
            ratios = _per_axis(name, output_ratio, rank)
            output_size = [int(n * ratio) for n, ratio in zip(lengths, ratios, strict=True)]
        kernels, counts = _per_axis(name, kernel_size, rank), _per_axis(name, output_size, rank)
        if min(kernels + counts) < 1 or any(
            kernel + count - 1 > n
            for kernel, count, n in zip(kernels, counts, lengths, strict=True)
        ):
            raise RuntimeError(f"{name}: {counts} windows of {kernels} do not fit {list(lengths)}")
        wanted = (math.prod(leading[:-1]), leading[-1], rank)
        samples = _random_samples
        if samples is None:
            samples = torch.rand(wanted, dtype=input.dtype, device=input.device)
        elif samples.dim() != 3 or len(samples) < wanted[0] or samples.shape[1:] != wanted[1:]:
            raise RuntimeError(f"{name}: _random_samples is {list(samples.shape)}, not {wanted}")
        samples = (
            samples[: wanted[0]].flatten(0, 1).to(torch.promote_types(input.dtype, torch.float32))
        )
        windows = _fractional_windows(input, kernels, counts, samples)
        planes = _C._with_tied_gradient(input).reshape(len(samples), math.prod(lengths))
        values, places = planes.gather(1, windows.flatten(1)).view(windows.shape).max(2, True)
        values = values.view(*leading, *counts)
        if return_indices or always_indices:
            return values, windows.gather(2, places).view(values.shape)
        return values

    return fractional_max_pool


max_pool1d, max_pool1d_with_indices = _max_pool(1), _max_pool(1, True)
max_pool2d, max_pool2d_with_indices = _max_pool(2), _max_pool(2, True)
max_pool3d, max_pool3d_with_indices = _max_pool(3), _max_pool(3, True)
avg_pool2d, avg_pool3d = _avg_pool(2), _avg_pool(3)
adaptive_max_pool1d = _adaptive_max_pool(1)
adaptive_max_pool2d = _adaptive_max_pool(2)
adaptive_max_pool3d = _adaptive_max_pool(3)
adaptive_max_pool1d_with_indices = _adaptive_max_pool(1, True)
adaptive_max_pool2d_with_indices = _adaptive_max_pool(2, True)
adaptive_max_pool3d_with_indices = _adaptive_max_pool(3, True)
adaptive_avg_pool2d, adaptive_avg_pool3d = _adaptive_avg_pool(2), _adaptive_avg_pool(3)
lp_pool1d, lp_pool2d, lp_pool3d = _lp_pool(1), _lp_pool(2), _lp_pool(3)
max_unpool1d, max_unpool2d, max_unpool3d = _max_unpool(1), _max_unpool(2), _max_unpool(3)
fractional_max_pool2d, fractional_max_pool3d = _fractional_max_pool(2), _fractional_max_pool(3)
fractional_max_pool2d_with_indices = _fractional_max_pool(2, True)
fractional_max_pool3d_with_indices = _fractional_max_pool(3, True)

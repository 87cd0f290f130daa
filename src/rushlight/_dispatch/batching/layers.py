"""Layers, for which a batch becomes more images, or more channels in groups of their own."""

from __future__ import annotations

from ..._C import Tensor, _Primitive
from .samples import Samples, rewrite, rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _as_images(level: Samples, op: _Primitive, rank: int, input: Tensor, *rest: Any) -> Any:
    """For an operation on images of `rank` dimensions, with or without one more before them."""
    if input.ndim == rank:
        return level.wrap(op(input._payload, *rest))
    if input.ndim != rank + 1:
        return NotImplemented
    result, sizes = op(input._payload.flatten(0, 1), *rest), (level.batch_size, len(input))
    if isinstance(result, Tensor):
        return level.wrap(result.unflatten(0, sizes))
    return level.wrap(type(result)([part.unflatten(0, sizes) for part in result]))


@rule("max_pool avg_pool adaptive_max_pool adaptive_avg_pool")
def _pool(level: Samples, op: _Primitive, input: Tensor, rank: int, *rest: Any) -> Any:
    return _as_images(level, op, rank + 1, input, rank, *rest)


@rule("pad_with_input")
def _pad(level: Samples, op: _Primitive, input: Tensor, pad: tuple[int, ...], mode: str) -> Any:
    return _as_images(level, op, len(pad) // 2 + 1, input, pad, mode)


@rule("im2col col2im")
def _patches(level: Samples, op: _Primitive, *args: Any) -> Any:
    return _as_images(level, op, 3 if op.name == "im2col" else 2, *args)


@rewrite("spread_by_weights")
def _spread(input: Tensor, dim: int, weights: Tensor) -> Tensor:
    return (input.movedim(dim, -1) * weights).movedim(-1, dim).to(input.dtype)


def _as_channels(level: Samples, images: Tensor) -> Tensor:
    return level.batch_of(images).transpose(0, 1).flatten(1, 2)


def _from_channels(level: Samples, images: Tensor) -> Tensor:
    return images.unflatten(1, (level.batch_size, -1)).transpose(0, 1)


def _end_to_end(level: Samples, value: Tensor | None) -> Tensor | None:
    return None if value is None else level.batch_of(value).flatten(0, 1)


@rule(
    "convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d "
    "conv1d_named_padding conv2d_named_padding conv3d_named_padding"
)
def _convolve(level: Samples, op: _Primitive, *args: Any) -> Any:
    input, weight, bias, *rest = args
    if not level.holds_any((weight, bias)):
        return _as_images(level, op, weight.ndim - 1, *args)
    is_single = input.ndim == weight.ndim - 1
    if not level.batch_size or not (is_single or input.ndim == weight.ndim):
        return NotImplemented
    images = level.within(input.unsqueeze, 0) if is_single else input
    groups = op.positions["groups"] - 3
    is_transposed = "transpose" in op.name or (op.name == "convolution" and rest[3])
    if level.holds(input) or rest[groups] != 1 or is_transposed:
        images = _as_channels(level, images)
        rest[groups] *= level.batch_size
    result = op(images, _end_to_end(level, weight), _end_to_end(level, bias), *rest)
    result = _from_channels(level, result)
    return level.wrap(result[:, 0] if is_single else result)


def _scale_and_shift(input: Tensor, weight: Tensor | None, bias: Tensor | None = None) -> Tensor:
    result = input if weight is None else input * weight
    return (result if bias is None else result + bias).to(input.dtype)


@rule("group_norm")
def _group_norm(level: Samples, op: _Primitive, input: Tensor, groups: int, *rest: Any) -> Any:
    weight, bias, *options = rest
    if input.ndim < 2 or not level.batch_size:
        return NotImplemented
    if not level.holds_any((weight, bias)):
        return _as_images(level, op, input.ndim - 1, input, groups, *rest)
    affine = _end_to_end(level, weight), _end_to_end(level, bias)
    result = op(_as_channels(level, input), groups * level.batch_size, *affine, *options)
    return level.wrap(_from_channels(level, result))


@rule("batch_norm instance_norm")
def _channel_norm(level: Samples, op: _Primitive, input: Tensor, *rest: Any) -> Any:
    by_channel, options = rest[:4], rest[4:]
    statistics = [each for each in by_channel[2:] if each is not None] if options[0] else []
    if not level.holds_any((input, *by_channel[2:])):
        shape = (-1, *[1] * (input.ndim - 2))
        affine = [None if x is None else level.within(x.view, shape) for x in by_channel[:2]]
        return level.within(_scale_and_shift, op(input, None, None, *rest[2:]), *affine)
    if not all(map(level.holds, statistics)):
        raise RuntimeError(
            f"vmap: {op.name} cannot update running statistics that all samples share. Call "
            "eval(), map over the statistics too, or use func.replace_all_batch_norm_modules_"
        )
    if input.ndim < 2 or not level.batch_size:
        return NotImplemented
    joined = [_end_to_end(level, each) for each in by_channel]
    result = op(_as_channels(level, input), *joined, *options)
    for given, updated in zip(by_channel[2:], joined[2:], strict=True):
        if options[0] and updated is not None and not given._payload.is_contiguous():
            given._payload.copy_(updated.view(given._payload.shape).clone())
    return level.wrap(_from_channels(level, result))


@rule("layer_norm rms_norm")
def _norm_with_own_weights(
    level: Samples, op: _Primitive, input: Tensor, shape: tuple[int, ...], *rest: Any
) -> Any:
    count = 2 if op.name == "layer_norm" else 1
    affine, options = rest[:count], rest[count:]
    if not level.holds_any(affine) or any(x is not None and x.shape != shape for x in affine):
        return NotImplemented
    standard = level.within(op, input, shape, *[None] * count, *options)
    return level.within(_scale_and_shift, standard, *affine)

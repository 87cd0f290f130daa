"""Layers that standardise or rescale their input."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor, layer_norm, rms_norm
from ..._core.constants import NAMED
from ..._core.define import submodule_composite

__all__ = [
    "batch_norm", "group_norm", "instance_norm", "layer_norm", "local_response_norm", "normalize",
    "rms_norm",
]  # fmt: skip

_FLOAT16 = NAMED["float16"]


def _check_several_values(name: str, input: Tensor, count: float) -> None:
    if count == 1:
        raise ValueError(
            f"{name}: Expected more than 1 value per channel when training; "
            f"shape {list(input.shape)} leaves no variance"
        )


@submodule_composite()
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel (dimension 1) over the whole batch, then scale and shift it.

    In `training`, the batch's own statistics are used, and the running ones move a fraction
    `momentum` of the way to them. Otherwise the running ones are used.
    """
    if training:
        _check_several_values("batch_norm", input, input.size(0) * input.shape[2:].numel())
    if eps <= 0 and (training or eps < 0):
        raise ValueError(f"batch_norm: eps must be positive, or 0 outside training, but is {eps}")
    return _C.batch_norm(
        input, weight, bias, running_mean, running_var, training, momentum, eps, False
    )


@submodule_composite()
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`batch_norm` with statistics for each sample. The running ones follow their mean."""
    if use_input_stats:
        _check_several_values("instance_norm", input, input.shape[2:].numel())
    input = input.contiguous()  # as PyTorch's result is, whatever the layout
    return _C.instance_norm(
        input, weight, bias, running_mean, running_var, use_input_stats, momentum, eps, False
    )


@submodule_composite()
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each group of channels of each sample, then scale and shift each channel."""
    if input.dim() >= 2 and num_groups > 0:
        _check_several_values("group_norm", input, input.numel() / num_groups)
    return _C.group_norm(input, num_groups, weight, bias, eps)


@submodule_composite(out=True)
def normalize(
    input: Tensor, p: float = 2.0, dim: int | tuple[int, ...] = 1, eps: float = 1e-12
) -> Tensor:
    """`input` over its `p`-norm along `dim`, or over `eps` if that is greater."""
    if input.dtype is _FLOAT16:  # which holds neither a large norm nor the default `eps`
        return normalize(input.float(), p, dim, eps).half()
    return input / input.norm(p, dim, True).clamp_min(eps)


@submodule_composite(autocast=lambda input, *_, **__: "float32" if input.dim() > 3 else None)
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """`input / (k + alpha * s) ** beta`, where `s` is the mean square over `size` channels."""
    if input.dim() < 3:
        raise ValueError(
            f"local_response_norm: expected 3 or more dimensions, got shape {list(input.shape)}"
        )
    if input.numel() == 0:
        return input
    batch, channels = input.shape[:2]
    squares = (input * input).reshape(batch, channels, -1)
    means = _C.avg_pool(squares, 2, (size, 1), 1, (size // 2, 0), False, True, None)
    return input / (means[:, :channels].reshape(input.shape) * alpha + k) ** beta

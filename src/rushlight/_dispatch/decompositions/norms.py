"""The layers that standardise their input."""

from __future__ import annotations

from collections.abc import Sequence

from ... import _C
from ..._C import Tensor


def _widened(name: str, input: Tensor) -> Tensor:
    if not input.is_floating_point():
        raise NotImplementedError(f"{name} is not implemented for {input.dtype}")
    return input.float() if input.element_size() < 4 else input


def _over_root_mean_square(values: Tensor, dims: Sequence[int], eps: float) -> Tensor:
    if values.numel() == 0:
        return values.clone()
    # The result does not depend on this unit, which keeps the squares in range.
    unit = values.detach().abs().amax(dims, True).clamp(min=abs(eps) ** 0.5)
    values = values / unit
    return values * (values.square().mean(dims, True) + eps / unit / unit).rsqrt()


def _standardized(values: Tensor, dims: Sequence[int], eps: float) -> Tensor:
    return _over_root_mean_square(values - values.mean(dims, True), dims, eps)


def _scaled_and_shifted(values: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    values = values if weight is None else values * weight
    return values if bias is None else values + bias


def _last_dims(name: str, input: Tensor, shape: Sequence[int], *given: Tensor | None) -> list[int]:
    shapes = [input.shape[-len(shape) :], *(each.shape for each in given if each is not None)]
    if not shape or any(each != tuple(shape) for each in shapes):
        raise RuntimeError(
            f"{name}: the input's last sizes, the weight and the bias must have the "
            f"normalized_shape {list(shape)}, but have {[list(each) for each in shapes]}"
        )
    return list(range(-len(shape), 0))


def _by_channel(parameter: Tensor | None, input: Tensor) -> Tensor | None:
    if parameter is None:
        return None
    return parameter.reshape(input.size(1), *[1] * (input.dim() - 2))


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    cudnn_enable: bool,
) -> Tensor:
    dims = _last_dims("layer_norm", input, normalized_shape, weight, bias)
    values = _standardized(_widened("layer_norm", input), dims, eps)
    return _scaled_and_shifted(values, weight, bias).to(input.dtype)


def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, eps: float | None
) -> Tensor:
    dims = _last_dims("rms_norm", input, normalized_shape, weight)
    if eps is None:
        eps = 2.0**-52 if input.dtype.to_real().itemsize == 8 else 2.0**-23
    values = input if input.is_complex() else _widened("rms_norm", input)
    values = _over_root_mean_square(values, dims, eps)
    return _scaled_and_shifted(values, weight, None).to(input.dtype)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    if input.dim() < 2 or num_groups <= 0 or input.size(1) % num_groups:
        raise RuntimeError(
            f"group_norm: expected channels that divide into {num_groups} groups as the second "
            f"dimension, but got shape {list(input.shape)}"
        )
    shape = len(input), num_groups, input.shape[1:].numel() // num_groups
    values = _standardized(_widened("group_norm", input).reshape(shape), [2], eps)
    parameters = _by_channel(weight, input), _by_channel(bias, input)
    return _scaled_and_shifted(values.reshape(input.shape), *parameters).to(input.dtype)


def _track(running: Tensor, observed: Tensor, momentum: float) -> None:
    estimate = observed.mean(0).reshape(running.shape) * momentum + running * (1 - momentum)
    running.detach().copy_(estimate.detach())


def _by_channels(
    name: str,
    input: Tensor,
    parameters: tuple[Tensor | None, Tensor | None],
    running_mean: Tensor | None,
    running_var: Tensor | None,
    measured_dims: list[int] | None,
    momentum: float,
    eps: float,
) -> Tensor:
    """With no `measured_dims`, of (batch, channels, rest), the running statistics are used."""
    values = _widened(name, input).reshape(len(input), input.size(1), input.shape[2:].numel())
    if (running_mean is None) != (running_var is None):
        raise ValueError(f"{name}: running_mean and running_var must both be given, or neither")
    if measured_dims is not None:
        if running_mean is not None and running_var is not None and input.numel() > 0:
            _track(running_mean, values.detach().mean(measured_dims, True), momentum)
            _track(running_var, values.detach().var(measured_dims, True, True), momentum)
        values = _standardized(values, measured_dims, eps)
    elif running_mean is None or running_var is None:
        raise RuntimeError(f"{name}: running_mean and running_var are needed, but not given")
    else:
        mean, variance = (
            each.to(values.dtype).reshape(values.size(1), 1) for each in (running_mean, running_var)
        )
        values = (values - mean) * _C.rsqrt(variance + eps)
    weight, bias = (_by_channel(each, input) for each in parameters)
    return _scaled_and_shifted(values.reshape(input.shape), weight, bias).to(input.dtype)


def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    if input.shape == (0,):
        return input.clone()
    dims = [0, 2] if training else None
    return _by_channels(
        "batch_norm", input, (weight, bias), running_mean, running_var, dims, momentum, eps
    )


def instance_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    dims = [2] if use_input_stats else None
    return _by_channels(
        "instance_norm", input, (weight, bias), running_mean, running_var, dims, momentum, eps
    )

"""Initial values for parameters. Each function writes in place, unseen by autograd."""

from __future__ import annotations

import math
import warnings
from typing import Any

import rushlight as torch

from .._C import Tensor, _offer_call
from .._C import _has_torch_function_variadic as _is_overridden

__all__ = [
    "calculate_gain", "constant_", "dirac_", "eye_", "kaiming_normal_", "kaiming_uniform_",
    "normal_", "ones_", "orthogonal_", "sparse_", "trunc_normal_", "uniform_", "xavier_normal_",
    "xavier_uniform_", "zeros_",
]  # fmt: skip

_GAINS = {"linear": 1, "sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 0.75}
_GAINS |= {f"conv{kind}{n}d": 1 for kind in ("", "_transpose") for n in (1, 2, 3)}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on weights that makes up for this activation. `param` is leaky_relu's slope."""
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        if isinstance(slope, bool) or not isinstance(slope, int | float):
            raise ValueError(f"negative_slope {param} not a valid number")
        return math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"Unsupported nonlinearity {nonlinearity}")
    return _GAINS[nonlinearity]


def _offer(function: Any, **arguments: Any) -> Any:
    """Modes that skip initialisation look for these functions, and for their arguments by name."""
    return _offer_call(function, (arguments["tensor"],), (), arguments)


def _no_grad_uniform_(tensor: Tensor, a: float, b: float, generator: Any = None) -> Tensor:
    with torch.no_grad():
        return tensor.uniform_(a, b, generator=generator)


def _no_grad_normal_(tensor: Tensor, mean: float, std: float, generator: Any = None) -> Tensor:
    with torch.no_grad():
        return tensor.normal_(mean, std, generator=generator)


def _no_grad_fill_(tensor: Tensor, val: float) -> Tensor:
    with torch.no_grad():
        return tensor.fill_(val)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Any = None) -> Tensor:
    """Draw uniformly between `a` and `b`."""
    if _is_overridden(tensor):
        return _offer(uniform_, tensor=tensor, a=a, b=b, generator=generator)
    return _no_grad_uniform_(tensor, a, b, generator)


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Any = None) -> Tensor:
    """Draw from a normal distribution."""
    if _is_overridden(tensor):
        return _offer(normal_, tensor=tensor, mean=mean, std=std, generator=generator)
    return _no_grad_normal_(tensor, mean, std, generator)


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Any = None,
) -> Tensor:
    """Draw from a normal distribution restricted to between `a` and `b`."""
    if not (std > 0 and a <= b and math.isfinite(mean + std)):
        raise ValueError(f"trunc_normal_: no normal({mean}, {std}) lies between {a} and {b}")
    if tensor.is_meta or tensor.numel() == 0:
        return tensor
    low, high = (math.erf((edge - mean) / (std * math.sqrt(2))) for edge in (a, b))
    # Rejection sampling, from the proposals that keep the random stream the same as PyTorch's.
    propose = _normal_proposals if (high - low) / 2 > 0.3 else _uniform_proposals
    with torch.no_grad():
        values, rejected = propose(tensor, mean, std, a, b, generator)
        while rejected.any():
            again, rejected_again = propose(tensor, mean, std, a, b, generator)
            values, rejected = torch.where(rejected, again, values), rejected & rejected_again
        return tensor.copy_(values)


def _normal_proposals(
    like: Tensor, mean: float, std: float, a: float, b: float, generator: Any
) -> tuple[Tensor, Tensor]:
    values = torch.empty_like(like).normal_(mean, std, generator=generator)
    return values, (values < a) | (values > b)


def _uniform_proposals(
    like: Tensor, mean: float, std: float, a: float, b: float, generator: Any
) -> tuple[Tensor, Tensor]:
    mode = min(max(mean, a), b)
    # Beyond this the density is below exp(-50) of the mode's, and proposals would rarely succeed.
    reach = std * 50 / max(5, abs(mode - mean) / std)
    if b - a > 100 * reach:
        a, b = max(a, mode - reach), min(b, mode + reach)
    values = torch.empty_like(like).uniform_(a, b, generator=generator)
    # Measured from the mode as the dtype holds it, so that rounding cannot reject everything.
    peak, wide = like.new_full((), mode).double(), values.double()
    log_ratio = (peak - wide) * (peak + wide - 2 * mean) / (2 * std**2)
    return values, torch.empty_like(like).uniform_(generator=generator).log() > log_ratio


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Set every element to `val`."""
    if _is_overridden(tensor):
        return _offer(constant_, tensor=tensor, val=val)
    return _no_grad_fill_(tensor, val)


def ones_(tensor: Tensor) -> Tensor:
    """Set every element to one."""
    return _no_grad_fill_(tensor, 1)


def zeros_(tensor: Tensor) -> Tensor:
    """Set every element to zero."""
    return _no_grad_fill_(tensor, 0)


_no_grad_trunc_normal_, _no_grad_zero_ = trunc_normal_, zeros_


def _check_rank(name: str, tensor: Tensor, least: int, most: int = 64) -> None:
    if not least <= tensor.dim() <= most:
        wanted = f"at least {least}" if most == 64 else f"from {least} to {most}"
        raise ValueError(f"{name} needs {wanted} dimensions, got shape {list(tensor.shape)}")


def eye_(tensor: Tensor) -> Tensor:
    """Make a matrix the identity."""
    _check_rank("eye_", tensor, 2, 2)
    with torch.no_grad():
        tensor.zero_().diagonal().fill_(1)
    return tensor


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution's weight pass on as many channels of each group as it can."""
    _check_rank("dirac_", tensor, 3, 5)
    outputs, _, *kernel = tensor.shape
    if outputs % groups:
        raise ValueError(f"dirac_: {outputs} output channels do not divide into {groups} groups")
    with torch.no_grad():
        centres = tensor.zero_()[(..., *(size // 2 for size in kernel))]
        centres.unflatten(0, (groups, outputs // groups)).diagonal(0, 1, 2).fill_(1)
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    _check_rank("computing fan in and fan out", tensor, 2)
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"Mode {mode} not supported, please use fan_in or fan_out")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(tensor)))


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    """Draw uniformly, with variance `gain**2 * 2 / (fan_in + fan_out)`."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return _no_grad_uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    """Draw normally, with variance `gain**2 * 2 / (fan_in + fan_out)`."""
    return _no_grad_normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if tensor.numel() == 0:
        warnings.warn("Initializing zero-element tensors is a no-op", stacklevel=3)
        return 0.0
    return calculate_gain(nonlinearity, a) / math.sqrt(_calculate_correct_fan(tensor, mode))


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Any = None,
) -> Tensor:
    """Draw uniformly, with variance `gain**2 / fan`. `a` is leaky_relu's slope."""
    if _is_overridden(tensor):
        return _offer(
            kaiming_uniform_,
            tensor=tensor,
            a=a,
            mode=mode,
            nonlinearity=nonlinearity,
            generator=generator,
        )
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return _no_grad_uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Any = None,
) -> Tensor:
    """Draw normally, with variance `gain**2 / fan`. `a` is leaky_relu's slope."""
    return _no_grad_normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Any = None) -> Tensor:
    """Draw a matrix with orthonormal rows or columns, with trailing dimensions flattened."""
    _check_rank("orthogonal_", tensor, 2)
    if tensor.numel() == 0:
        return tensor
    noise = tensor.new_empty((len(tensor), tensor.numel() // len(tensor)))
    noise.normal_(generator=generator)
    wide = noise.size(0) < noise.size(1)
    q, r = torch.linalg.qr(noise.T if wide else noise)
    # QR is unique, and so Q uniform, only once R's diagonal is positive.
    q = q * r.diagonal().sign()
    with torch.no_grad():
        return tensor.copy_((q.T if wide else q).reshape(tensor.shape)).mul_(gain)


def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Any = None) -> Tensor:
    """Draw a normal matrix, then zero the fraction `sparsity` of each column."""
    _check_rank("sparse_", tensor, 2, 2)
    rows, columns = _no_grad_normal_(tensor, 0, std, generator).shape
    with torch.no_grad():
        for column in range(0 if tensor.is_meta else columns):
            order = torch.randperm(rows, generator=generator, device=tensor.device)
            tensor[order[: math.ceil(sparsity * rows)], column] = 0
    return tensor


# The spellings from before in-place functions ended in an underscore.
uniform, normal, constant, eye, dirac = uniform_, normal_, constant_, eye_, dirac_
xavier_uniform, xavier_normal, orthogonal = xavier_uniform_, xavier_normal_, orthogonal_
kaiming_uniform, kaiming_normal, sparse = kaiming_uniform_, kaiming_normal_, sparse_

"""Activation functions."""

from __future__ import annotations

import warnings

import rushlight as torch
from rushlight import _C, Tensor
from rushlight._C import elu_, gelu, hardshrink, leaky_relu_, relu_, softplus
from rushlight._C import log_sigmoid as logsigmoid
from rushlight._composite.pointwise import activations as _top_level
from rushlight._composite.pointwise.activations import celu_, prelu, rrelu_, selu_, threshold_
from rushlight._core.define import submodule_composite

__all__ = [
    "celu", "celu_", "elu", "elu_", "gelu", "glu", "gumbel_softmax", "hardshrink", "hardsigmoid",
    "hardswish", "hardtanh", "hardtanh_", "leaky_relu", "leaky_relu_", "log_softmax", "logsigmoid",
    "mish", "prelu", "relu", "relu6", "relu_", "rrelu", "rrelu_", "selu", "selu_", "sigmoid",
    "silu", "softmax", "softmin", "softplus", "softshrink", "softsign", "tanh", "tanhshrink",
    "threshold", "threshold_",
]  # fmt: skip


@submodule_composite()
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`."""
    return relu_(input) if inplace else _C.relu(input)


@submodule_composite()
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`input` clamped to [0, 6]."""
    return (_C.hardtanh_ if inplace else _C.hardtanh)(input, 0, 6)


@submodule_composite()
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`input` above zero, and `negative_slope * input` elsewhere."""
    return (leaky_relu_ if inplace else _C.leaky_relu)(input, negative_slope)


@submodule_composite()
def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """`leaky_relu` with slopes drawn uniformly in training, and with their mean otherwise."""
    return (rrelu_ if inplace else _top_level.rrelu)(input, lower, upper, training)


@submodule_composite()
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` above zero, and `alpha * expm1(input)` elsewhere."""
    return (elu_ if inplace else _C.elu)(input, alpha)


@submodule_composite()
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """The scaled `elu` of self-normalising networks."""
    return (elu_ if inplace else _C.elu)(input, _top_level.SELU_ALPHA, _top_level.SELU_SCALE)


@submodule_composite()
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` above zero, and `alpha * expm1(input / alpha)` elsewhere."""
    return (celu_ if inplace else _top_level.celu)(input, alpha)


@submodule_composite()
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    return _C.silu_(input) if inplace else _C.silu(input)


@submodule_composite()
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return _C.mish_(input) if inplace else _C.mish(input)


@submodule_composite()
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`value` where `input` is at most `threshold`, and `input` elsewhere."""
    return (threshold_ if inplace else _top_level.threshold)(input, threshold, value)


@submodule_composite()
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """`input` clamped to `[min_val, max_val]`, with no gradient at the bounds themselves."""
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val {min_val} cannot be greater than max_val {max_val}")
    if not _C.is_floating_point(input):
        if input.dtype == torch.uint8 and int(min_val) < 0:
            raise RuntimeError(f"hardtanh: a uint8 tensor cannot take the limit {min_val}")
        min_val, max_val = _top_level.as_elements(input, min_val, max_val)
    return (_C.hardtanh_ if inplace else _C.hardtanh)(input, min_val, max_val)


@submodule_composite()
def hardtanh_(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """The in-place form of `hardtanh`."""
    return hardtanh(input, min_val, max_val, True)


@submodule_composite()
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A straight line from 0 at -3 to 1 at 3, and flat beyond."""
    return _C.hardsigmoid_(input) if inplace else _C.hardsigmoid(input)


@submodule_composite()
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return _C.hardswish_(input) if inplace else _C.hardswish(input)


@submodule_composite(out="exact")
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """`input` moved towards zero by at most `lambd`."""
    result = _C.softshrink(input, lambd)
    largest = torch.finfo(input.dtype).max
    if not 0 <= lambd <= largest:
        raise RuntimeError(f"softshrink: lambd must be in [0, {largest}], but got {lambd}")
    return result


@submodule_composite()
def softsign(input: Tensor) -> Tensor:
    """`input / (1 + abs(input))`."""
    return _C._softsign(input) if _C.is_floating_point(input) else input / (_C.abs(input) + 1)


@submodule_composite()
def tanhshrink(input: Tensor) -> Tensor:
    """`input - tanh(input)`."""
    if not _C.is_floating_point(input):
        return input - _C.tanh(input)
    # PyTorch lets the input be written to before backward.
    return _C._tanhshrink(input.clone() if input.requires_grad else input)


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return input.tanh()


def sigmoid(input: Tensor) -> Tensor:
    """The logistic function."""
    return input.sigmoid()


@submodule_composite()
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half of `input` along `dim`, times the sigmoid of the second."""
    if not _C.is_floating_point(input):
        raise NotImplementedError(f"glu is not implemented for {input.dtype}")
    if input.dim() == 0:
        raise RuntimeError("glu does not support a tensor without dimensions")
    half, odd = divmod(input.size(dim), 2)
    if odd:
        raise RuntimeError(f"glu: dimension {dim} must be even, but has size {input.size(dim)}")
    return input.narrow(dim, 0, half) * input.narrow(dim, half, half).sigmoid()


def _get_softmax_dim(name: str, ndim: int, stacklevel: int) -> int:
    """The dimension that a softmax without one takes: the channels, after any batch."""
    warnings.warn(
        f"Implicit dimension choice for {name} has been deprecated. Pass dim= to choose one.",
        stacklevel=stacklevel,
    )
    return 0 if ndim in (0, 1, 3) else 1


@submodule_composite()
def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
) -> Tensor:
    """`exp(input)`, scaled to sum to 1 along `dim`."""
    if dim is None:
        dim = _get_softmax_dim("softmax", input.dim(), _stacklevel)
    return _C.softmax(input, dim, dtype)


@submodule_composite()
def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
) -> Tensor:
    """`softmax(-input)`."""
    if dim is None:
        dim = _get_softmax_dim("softmin", input.dim(), _stacklevel)
    return _C.softmax(_C.neg(input), dim, dtype)


@submodule_composite()
def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
) -> Tensor:
    """`log(softmax(input))`, without underflow on the way."""
    if dim is None:
        dim = _get_softmax_dim("log_softmax", input.dim(), _stacklevel)
    return _C.log_softmax(input, dim, dtype)


@submodule_composite()
def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A differentiable sample of a category, at temperature `tau`.

    With `hard` the sample is one-hot, and has the gradient of the soft one.
    """
    if eps != 1e-10:
        warnings.warn("gumbel_softmax: `eps` is deprecated and has no effect", stacklevel=2)
    waits = _C.empty_like(logits, memory_format=torch.contiguous_format).exponential_()
    sample = _C.softmax((logits - waits.log_()) / tau, dim)
    if not hard:
        return sample
    one_hot = _C.zeros_like(sample).scatter_(dim, sample.argmax(dim, keepdim=True), 1.0)
    return one_hot + (sample - sample.detach())

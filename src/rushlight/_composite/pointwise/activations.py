"""The activations that the top-level package has too."""

from __future__ import annotations

from math import inf

from ... import _C
from ..._C import Generator, Tensor
from ..._core.define import composite
from .._shared import check_tensors

# The constants for which the unit keeps a mean of 0 and a variance of 1 (Klambauer et al., 2017).
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@composite(method=False)
def selu(input: Tensor) -> Tensor:
    """The scaled `elu` of self-normalising networks."""
    return _C.elu(input, SELU_ALPHA, SELU_SCALE)


@composite(method=False)
def selu_(input: Tensor) -> Tensor:
    """The in-place form of `selu`."""
    return _C.elu_(input, SELU_ALPHA, SELU_SCALE)


def _celu_input_scale(alpha: float) -> float:
    if alpha == 0:
        raise RuntimeError("celu: ZeroDivisionError: alpha cannot be 0")
    return 1 / alpha


@composite(method=False)
def celu(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`input` above zero, and `alpha * expm1(input / alpha)` elsewhere."""
    return _C.elu(input, alpha, 1, _celu_input_scale(alpha))


@composite(method=False)
def celu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """The in-place form of `celu`."""
    return _C.elu_(input, alpha, 1, _celu_input_scale(alpha))


def as_elements(input: Tensor, first: float, second: float) -> tuple[float, float]:
    """Two parameters as an operation on `input` takes them: whole, for a tensor of integers."""
    if _C.is_floating_point(input):
        return first, second
    # Filling a tensor refuses a number that its dtype cannot hold.
    first, second = (input.new_full((), x, device="cpu").item() for x in (first, second))
    return first, second


@composite(method=False, out=True)
def threshold(input: Tensor, threshold: float, value: float) -> Tensor:
    """`value` where `input` is at most `threshold`, and `input` elsewhere."""
    return _C._threshold(input, *as_elements(input, threshold, value))


@composite(method=False)
def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    """The in-place form of `threshold`."""
    return _C._threshold_(input, *as_elements(input, threshold, value))


@composite(autocast="lower")
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with a learnt slope: one for all elements, or one for each channel (dim 1)."""
    check_tensors("prelu", input, weight)
    if weight.dtype != input.dtype:
        raise RuntimeError(f"prelu: the dtypes {input.dtype} and {weight.dtype} differ")
    if weight.dim() > 1:
        raise RuntimeError(f"prelu: weight must have at most one dimension, not {weight.dim()}")
    if weight.numel() == 1:
        return _C._prelu(input, weight.reshape(()))
    channels = input.size(1) if input.dim() > 1 else 1
    if weight.numel() != channels:
        raise RuntimeError(f"prelu: got {weight.numel()} slopes for {channels} channels")
    return _C._prelu(input, weight.reshape([channels] + [1] * (input.dim() - 2)))


@composite(method=False)
def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """`leaky_relu` with slopes drawn uniformly in training, and with their mean otherwise."""
    check_tensors("rrelu", input)
    if not -inf < lower <= upper < inf:
        raise RuntimeError(f"rrelu: the bounds {lower} and {upper} must be finite and in order")
    if not training or input.is_meta or not input.is_floating_point():
        return _C.leaky_relu(input, (lower + upper) / 2)
    # PyTorch's stream: one float64 for each element that takes a slope.
    leaks = input <= 0
    draws = input.new_empty(leaks.sum().item()).double().uniform_(lower, upper, generator=generator)
    slopes = _C.ones_like(input)
    slopes[leaks] = draws.to(input.dtype)
    return _C._with_tied_gradient(input) * slopes


@composite(method=False)
def rrelu_(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """The in-place form of `rrelu`."""
    result = rrelu(_C.clone(input), lower, upper, training, generator)
    return _C._deliver_in_place(result, input, "rrelu_")

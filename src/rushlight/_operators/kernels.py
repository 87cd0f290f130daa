"""How ATen's operators are computed, where no function of the package has their signature.

Each is given every argument of its schema: the positional ones by position, the others by name.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import rushlight as torch

from .. import _C
from .._C import Tensor
from .._loading.lazy_modules import placeholder

F: Any = placeholder("rushlight.nn.functional")
linalg: Any = placeholder("rushlight.linalg")

Kernel = Callable[..., Any]
Ints = Sequence[int]

REDUCTIONS = ("none", "mean", "sum")


def _sliced(input: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    input.size(dim)
    return input[(slice(None),) * (dim % input.dim()) + (slice(start, end, step),)]


def _key(indices: Sequence[Tensor | None]) -> tuple[Any, ...]:
    return tuple(slice(None) if index is None else index for index in indices)


def _index(input: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    result = input[_key(indices)]
    # Indices without dimensions select, which would give a view.
    is_view = all(index is None or index.dim() == 0 for index in indices)
    return result.clone() if is_view else result


def _index_put_(input: Tensor, indices: Any, values: Tensor, accumulate: bool, *_: Any) -> Tensor:
    if all(index is not None for index in indices):
        return input.index_put_(tuple(indices), values, accumulate)
    if not accumulate:
        input[_key(indices)] = values
        return input
    places = torch.arange(input.numel(), device=input.device).view(input.shape)[_key(indices)]
    return input.put_(places, values.expand(places.shape), True)


def _to_copy(input: Tensor, *, layout: Any, pin_memory: bool | None, **options: Any) -> Tensor:
    if layout not in (None, input.layout) or pin_memory:
        raise RuntimeError(f"_to_copy cannot give layout={layout} or pin_memory={pin_memory}")
    return input.to(**options, copy=True)


def _softmax(function: Kernel, input: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return function(input, dim, torch.float32 if half_to_float else None)


def _pool(pool: Kernel, input: Tensor, kernel: Ints, stride: Ints, *settings: Any) -> Any:
    return pool(input, kernel, stride or None, *settings)


def _loss(name: str, tensors: int, *settings: str) -> Kernel:
    """Its arguments are some tensors, the number of a reduction, and then these settings."""

    def loss(*args: Any) -> Any:
        named = dict(zip(settings, args[tensors + 1 :], strict=True))
        return getattr(F, name)(*args[:tensors], reduction=REDUCTIONS[args[tensors]], **named)

    return loss


_nll_loss = _loss("nll_loss", 3, "ignore_index")


def _nll_loss_forward(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
) -> tuple[Tensor, Tensor]:
    loss = _nll_loss(input, target, weight, reduction, ignore_index)
    counts = target != ignore_index
    if reduction == 0 and input.dim() > 1:
        return loss, input.new_zeros(())
    if weight is None:
        return loss, counts.sum().to(input.dtype)
    return loss, (weight.detach()[target * counts] * counts).sum()


def _convolution_backward(
    grad: Tensor, input: Tensor, weight: Tensor, bias_sizes: Any, *settings: Any
) -> tuple[Tensor | None, ...]:
    *geometry, needs = settings
    is_recording = torch.is_grad_enabled()
    with torch.enable_grad():
        # Aliases keep the derivatives partial where one was computed from the other.
        factors = [
            each.view_as(each) if each.requires_grad else each.detach().requires_grad_(is_needed)
            for each, is_needed in zip((input, weight), needs, strict=False)
        ]
        wanted = [each for each, is_needed in zip(factors, needs, strict=False) if is_needed]
        found: Any = ()
        if wanted:
            result = torch.convolution(factors[0], factors[1], None, *geometry)
            found = torch.autograd.grad(result, wanted, grad, create_graph=is_recording)
    by_bias = grad.sum([0, *range(2, grad.dim())]) if needs[2] else None
    return found[0] if needs[0] else None, found[-1] if needs[1] else None, by_bias


def _upsample(mode: str, has_corners: bool, input: Tensor, size: Any, *rest: Any) -> Tensor:
    corners, scales = (rest[0], rest[1:]) if has_corners else (None, rest)
    scales = tuple(scales[0]) if isinstance(scales[0], list | tuple) else scales
    if size is None or all(scales):
        result = F.interpolate(input, None, list(scales), mode, corners)
        if size is None or list(result.shape[2:]) == list(size):
            return result
    return F.interpolate(input, size, None, mode, corners)


def _unique(input: Tensor, dim: int | None, sorts: bool, inverse: bool, counts: bool) -> Any:
    values, places, numbers = torch.unique(input, sorts, True, True, dim)
    nothing = places.new_empty(0)
    is_full = dim is not None
    return (
        values,
        places if inverse or counts or is_full else nothing,
        numbers if counts or is_full else nothing,
    )


def _unique_consecutive(input: Tensor, inverse: bool, counts: bool, dim: int | None) -> Any:
    values, places, numbers = torch.unique_consecutive(input, True, True, dim)
    nothing = places.new_empty(0)
    is_full = dim is not None
    return (
        values,
        places if inverse or is_full else nothing,
        numbers if counts or is_full else nothing,
    )


def _svd(input: Tensor, full: bool, computes_uv: bool, *, driver: str | None) -> Any:
    if computes_uv:
        return linalg.svd(input, full, driver=driver)
    return input.new_empty(0), linalg.svdvals(input, driver=driver), input.new_empty(0)


def _scattered(grad: Tensor, sizes: Ints, view: Kernel, *where: Any) -> Tensor:
    result = grad.new_zeros(sizes)
    view(result, *where).copy_(grad)
    return result


# By name, or by name and overload.
KERNELS: dict[str, Kernel] = {
    "alias": lambda input: input[...],
    "lift_fresh": lambda input: input,
    "lift_fresh_copy": lambda input: input.clone(),
    "slice": _sliced,
    "index": _index,
    "index_put_": _index_put_,
    "_index_put_impl_": _index_put_,
    "index_put": lambda input, *args: _index_put_(input.clone(), *args),
    "_to_copy": _to_copy,
    "copy": lambda input, source, non_blocking: input.clone().copy_(source),
    "_unsafe_view": lambda input, size: input.view(size),
    "_conj": lambda input: input.conj(),
    "_conj_physical": lambda input: input.conj_physical(),
    "_local_scalar_dense": lambda input: input.item(),
    "_softmax": partial(_softmax, _C.softmax),
    "_log_softmax": partial(_softmax, _C.log_softmax),
    "_prelu_kernel": _C._prelu,
    "norm.Scalar": lambda input, p: torch.norm(input, p),
    "norm.ScalarOpt_dtype": lambda input, p, *, dtype: torch.norm(input, p, dtype=dtype),
    "tensordot": lambda a, b, dims_a, dims_b: torch.tensordot(a, b, (dims_a, dims_b)),
    "einsum": lambda equation, tensors, *, path: torch.einsum(equation, tensors),
    "broadcast_tensors": lambda tensors: torch.broadcast_tensors(*tensors),
    "block_diag": lambda tensors: torch.block_diag(*tensors),
    "cartesian_prod": lambda tensors: torch.cartesian_prod(*tensors),
    "_unique2": lambda input, *flags: _unique(input, None, *flags),
    "unique_dim": _unique,
    "unique_consecutive": _unique_consecutive,
    "_linalg_svd": _svd,
    "_linalg_eigh": lambda input, uplo, computes: linalg.eigh(input, uplo),
    "_adaptive_avg_pool2d": F.adaptive_avg_pool2d,
    "_adaptive_avg_pool3d": F.adaptive_avg_pool3d,
    "mse_loss": _loss("mse_loss", 2),
    "l1_loss": _loss("l1_loss", 2),
    "soft_margin_loss": _loss("soft_margin_loss", 2),
    "smooth_l1_loss": _loss("smooth_l1_loss", 2, "beta"),
    "huber_loss": _loss("huber_loss", 2, "delta"),
    "binary_cross_entropy": _loss("binary_cross_entropy", 3),
    "cross_entropy_loss": _loss("cross_entropy", 3, "ignore_index", "label_smoothing"),
    "nll_loss": _nll_loss,
    "nll_loss_nd": _nll_loss,
    "nll_loss_forward": _nll_loss_forward,
    "nll_loss2d_forward": _nll_loss_forward,
    "convolution_backward": _convolution_backward,
    "threshold_backward": lambda grad, input, threshold: grad.masked_fill(input <= threshold, 0),
    "select_backward": lambda grad, sizes, *where: _scattered(grad, sizes, _C.select, *where),
    "slice_backward": lambda grad, sizes, *where: _scattered(grad, sizes, _sliced, *where),
    "sym_size": lambda input, *dim: input.size(*dim),
    "sym_stride": lambda input, *dim: input.stride(*dim),
    "sym_numel": lambda input: input.numel(),
    "sym_storage_offset": lambda input: input.storage_offset(),
}
for (
    _name
) in "glu pad relu6 scaled_dot_product_attention adaptive_avg_pool2d adaptive_avg_pool3d".split():  # noqa: SIM905
    KERNELS[_name] = getattr(F, _name)
for _rank, _mode in enumerate(("linear", "bilinear", "trilinear"), 1):
    KERNELS[f"upsample_{_mode}{_rank}d"] = partial(_upsample, _mode, True)
    KERNELS[f"upsample_nearest{_rank}d"] = partial(_upsample, "nearest", False)
    KERNELS[f"reflection_pad{_rank}d"] = partial(F.pad, mode="reflect")
    KERNELS[f"replication_pad{_rank}d"] = partial(F.pad, mode="replicate")
    for _name in f"max_pool{_rank}d", f"max_pool{_rank}d_with_indices", f"avg_pool{_rank}d":
        KERNELS[_name] = partial(_pool, getattr(F, _name))
    _name = f"adaptive_max_pool{_rank}d"
    KERNELS[_name] = getattr(F, f"{_name}_with_indices")
KERNELS["upsample_bicubic2d"] = partial(_upsample, "bicubic", True)

"""Reductions over consecutive runs of differing lengths."""

from __future__ import annotations

import math

from ... import _C
from ..._C import Tensor
from ..._core.constants import DTYPES
from ..._core.define import exported
from ..._dispatch.conditions import anywhere

_IDENTITIES = {"sum": 0.0, "mean": 0.0, "prod": 1.0, "amax": -math.inf, "amin": math.inf}
_SPELLINGS = {"max": "amax", "min": "amin"}


def _bounds(
    data: Tensor, lengths: Tensor | None, offsets: Tensor | None, axis: int, unsafe: bool
) -> Tensor:
    """Where each segment starts, and where the last ends."""
    given = lengths if offsets is None else offsets
    if given is None:
        raise RuntimeError("segment_reduce: either lengths or offsets must be given")
    if given.dtype not in (DTYPES["int32"], DTYPES["int64"]):
        raise RuntimeError(f"segment_reduce: segments need int32 or int64, not {given.dtype}")
    if given.dim() != axis + 1 or given.shape[:-1] != data.shape[:axis]:
        raise RuntimeError(
            f"segment_reduce: axis {axis} must be the last dimension of lengths or offsets, of "
            f"shape {list(given.shape)}, whose other sizes start those of {list(data.shape)}"
        )
    bounds = given.long() if offsets is not None else _C.constant_pad_nd(given.cumsum(-1), (1, 0))
    size = data.size(axis)
    if data.is_meta and bounds.size(-1):
        return bounds.to("meta")
    if (
        not bounds.size(-1)
        or anywhere(bounds.diff() < 0)
        or anywhere(bounds.clamp(0, size) != bounds)
    ):
        raise RuntimeError(f"segment_reduce: segments must lie in order within {size} elements")
    if offsets is None and not unsafe and anywhere(bounds[..., -1] != size):
        raise RuntimeError(f"segment_reduce: lengths must add up to {size}, unless unsafe=True")
    return bounds.contiguous()


@exported()
def segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Tensor:
    """Reduce each run of `lengths`, or between `offsets`, along `axis`, starting from `initial`."""
    reduce = _SPELLINGS.get(reduce, reduce)
    if reduce not in _IDENTITIES:
        raise RuntimeError(f"segment_reduce: expected sum, mean, prod, max or min, not {reduce!r}")
    if indices is not None:
        raise RuntimeError("segment_reduce: indices are not supported; give lengths or offsets")
    if not data.is_floating_point():
        raise NotImplementedError(f"segment_reduce is not implemented for {data.dtype}")
    size, axis = data.size(axis), axis % data.dim()
    bounds = _bounds(data, lengths, offsets, axis, unsafe)
    # Elements before the first segment or after the last fall in two extra slots.
    positions = _C.arange(size, device=data.device).expand(*bounds.shape[:-1], size).contiguous()
    trailing = (..., *[None] * (data.dim() - axis - 1))
    slots = _C.searchsorted(bounds, positions, right=True)[trailing].expand_as(data)
    shape, count = list(data.shape), bounds.size(-1) - 1
    shape[axis] = count + 2
    start = _IDENTITIES[reduce] if initial is None else initial
    is_extreme = reduce in ("amax", "amin")
    result = data.new_full(shape, _IDENTITIES[reduce] if is_extreme else start)
    result = result.scatter_reduce(axis, slots, data, "sum" if reduce == "mean" else reduce)
    result = result.narrow(axis, 1, count)
    if is_extreme:
        # An element that ties with `initial` keeps its whole gradient.
        result = result.masked_fill(result < start if reduce == "amax" else result > start, start)
    elif reduce == "mean":
        sizes = bounds.diff()[trailing]
        result = result / (sizes if initial is None else sizes.clamp(min=1))
    return result.contiguous()

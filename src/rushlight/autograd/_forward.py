"""Products with a Jacobian, and whole Jacobians, by forward mode."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .._core.constants import NAMED
from .._dispatch.batching.level import BatchLevel
from .._dispatch.tangents.level import DualLevel
from .._dispatch.windows import with_views_known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    # From a list of tensors to a sequence of them.
    Map = Callable[[list[Tensor]], Sequence[Tensor]]


def _fitted(caller: str, primal: Tensor, tangent: Tensor) -> Tensor:
    """`tangent`, in the dtype of `primal`."""
    if tangent.dtype is not primal.dtype or not primal.is_floating_point():
        for tensor in (primal, tangent):
            if not (tensor.is_floating_point() or tensor.is_complex()):
                raise ValueError(
                    f"{caller}: Expected primal and tangent to be floating point or complex, "
                    f"not {tensor.dtype}"
                )
        tangent = tangent.to(primal.dtype).resolve_conj()
    if tangent.shape != primal.shape:
        raise RuntimeError(
            f"{caller}: a tangent of shape {list(tangent.shape)} has a different size than its "
            f"primal, {list(primal.shape)}"
        )
    return tangent


def _push_forward(
    function: Map, primals: Sequence[Tensor], tangents: Sequence[Tensor | None]
) -> tuple[Sequence[Tensor], list[Tensor | None]]:
    """The outputs, and the tangent of each or None. A tangent may share memory with another."""
    if _C.is_inference_mode_enabled():
        return with_views_known(_push_forward, function, primals, tangents)
    level = DualLevel()
    duals = list(map(level.dual, primals, tangents))
    try:
        with level:
            outputs = function(duals)
            return outputs, list(map(level.tangent_of, outputs))
    finally:
        level.end()


def _jacobian_by_columns(
    function: Map, inputs: Sequence[Tensor], randomness: str = "error"
) -> tuple[BatchLevel, list[list[Tensor]]]:
    """For each output, a block for each input, from one call. The level is the one that it used."""
    counts = [x.numel() for x in inputs]
    level, start, units = BatchLevel(sum(counts), randomness), 0, []
    for x, count in zip(inputs, counts, strict=True):
        unit = _C.zeros(level.batch_size, count, dtype=x.dtype, device=x.device)
        unit.diagonal(-start).fill_(1)
        units.append(level.wrap(unit.view(level.batch_size, *x.shape)))
        start += count
    with level:
        outputs, tangents = _push_forward(function, inputs, units)
    blocks = []
    for output, tangent in zip(outputs, tangents, strict=True):
        batch = level.batch_of(_C.zeros_like(output) if tangent is None else tangent)
        columns = batch.movedim(0, -1).split(counts, -1)
        blocks.append([
            part.reshape(output.shape + x.shape).clone(memory_format=NAMED["contiguous_format"])
            for part, x in zip(columns, inputs, strict=True)
        ])  # fmt: skip
    return level, blocks

"""Reading images at given points."""

from __future__ import annotations

from .._declare import DECOMPOSITIONS, Kind, Tensor, native


@native(
    name="_sample_at_points",
    cpp_name="sample_at_points",
    kind=Kind.Opaque,
    public=False,
    method=False,
    decomposition=f"{DECOMPOSITIONS}.warping",
)
def sample_at_points(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`grid_sampler` of float32 or float64."""

"""The pooling functions that are in the top-level module as well as in `nn.functional`."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._core.define import composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    Sizes = int | Sequence[int]


def _define_max_pool(rank: int) -> None:
    @composite(name=f"max_pool{rank}d", method=False, autocast="float32" if rank == 3 else None)
    def max_pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
    ) -> Tensor:
        """The greatest element of each window; see the function in `nn.functional`."""
        return _C.max_pool(input, rank, kernel_size, stride, padding, dilation, ceil_mode)[0]


for _rank in (1, 2, 3):
    _define_max_pool(_rank)


@composite(method=False)
def max_pool1d_with_indices(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    """`max_pool1d`, and where in its row each maximum is."""
    return _C.max_pool(input, 1, kernel_size, stride, padding, dilation, ceil_mode)


@composite(method=False)
def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window along the last dimension, which is padded with zeros."""
    return _C.avg_pool(input, 1, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


@composite(method=False)
def adaptive_avg_pool1d(input: Tensor, output_size: Sizes) -> Tensor:
    """The means of `output_size` windows that cover the last dimension."""
    return _C.adaptive_avg_pool(input, 1, output_size)


@composite(method=False)
def adaptive_max_pool1d(input: Tensor, output_size: Sizes) -> tuple[Tensor, Tensor]:
    """The greatest elements of `output_size` windows over the last dimension, and their indices."""
    return _C.adaptive_max_pool(input, 1, output_size)
